from typing import Annotated

from django.core.management import CommandError
from typer import Option

from horus.core.cli import commands
from horus_server.processes import boot, services
from tasks_app.models import Kind


class Command(commands.Command):
    help = "Execute runs. Any number of workers may run at once."

    def handle(
        self,
        queues: Annotated[str, Option(help="The kinds of run to take, separated by commas.")] = ",".join(
            Kind.values
        ),
        concurrency: Annotated[int | None, Option(min=1, help="How many runs of each kind at once.")] = None,
    ) -> None:
        chosen = [queue.strip() for queue in queues.split(",")]
        if not set(chosen) <= set(Kind.values):
            raise CommandError(f"--queues takes any of {', '.join(Kind.values)}, not {queues!r}.")
        boot.check_scaled_out(needs_modules=True)
        services.run(services.worker(chosen, concurrency))
