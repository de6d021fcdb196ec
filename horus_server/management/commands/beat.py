from horus.core.cli import commands
from horus_server.processes import boot, services


class Command(commands.Command):
    help = "Fire schedules and dispatch runs. Any number of beats may run at once."

    def handle(self) -> None:
        boot.check_scaled_out()
        services.run(services.beat())
