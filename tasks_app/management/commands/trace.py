from typing import Annotated
from uuid import UUID

from django_typer.management import command
from typer import Argument

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.accounts.operations import ADMIN
from horus.core.cli import commands
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, next_page
from tasks_app import operations
from tasks_app.api.shapes import TraceSerializer, TraceWithStepsSerializer
from tasks_app.management import display


class Command(commands.DataCommand):
    help = "Show what happened in a run."

    @command()
    def list(self, owner: Owner = ADMIN, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the traces that the account may see."""
        traces = operations.traces_for(accounts.named(owner)).select_related("job__schedule")
        found, cursor = self.newest(traces, limit)
        shapes = TraceSerializer(found, many=True).data
        if json:
            self.say_json({"traces": shapes, "next": next_page("/api/traces", cursor)})
        else:
            self.say(display.trace_table(shapes, (run.job for run in found)))

    @command()
    def show(
        self,
        id: Annotated[UUID, Argument(metavar="ID", help="The id of a run, or of a task for its latest run.")],
        owner: Owner = ADMIN,
        json: AsJson = False,
    ) -> None:
        """Show a run step by step."""
        traces = operations.traces_for(accounts.named(owner))
        run = traces.filter(task=id).order_by("pk").last() or operations.get_or_404(traces, id, "trace")
        shape = TraceWithStepsSerializer(run).data
        if json:
            self.say_json(shape)
        else:
            self.say(display.trace_page(shape, run.job))
