import socket
from typing import Annotated

from django.core.management import CommandError
from typer import Argument

from horus.core import clock
from horus.core.cli import commands
from tasks_app.leases import heartbeats
from tasks_app.models import Role


class Command(commands.Command):
    help = "Exit with 0 if a beat or a worker on this host has a fresh heartbeat, else with 1."

    def handle(self, role: Annotated[Role, Argument()]) -> None:
        if not heartbeats.alive(role, clock.now()).filter(host=socket.gethostname()).exists():
            raise CommandError(f"No {role} on this host is alive.")
        self.stdout.write("ok")
