from typing import Annotated
from uuid import UUID

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.accounts.models import Account
from horus.accounts.operations import ADMIN
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, next_page
from tasks_app import operations
from tasks_app.api.shapes import TaskSerializer, TaskWithRunsSerializer
from tasks_app.management import display
from tasks_app.management.metadata_option import MetadataFilter, wanted_pairs
from tasks_app.metadata import as_query, having
from tasks_app.models import RunStatus, Task, TaskStatus

Id = Annotated[UUID, Argument(metavar="ID", help="The id of a task, or of one of its runs.")]


class Command(commands.DataCommand):
    help = "List, cancel and answer tasks."
    rewordings = {"give approve, true or false": "give --approve or --deny", "give answer": "give TEXT"}

    @command()
    def list(
        self,
        status: Annotated[TaskStatus | None, Option(help="Only tasks with this status.")] = None,
        metadata: MetadataFilter = None,
        owner: Owner = ADMIN,
        limit: Limit = DEFAULT_LIMIT,
        json: AsJson = False,
    ) -> None:
        """List the tasks that the account may see."""
        tasks = operations.tasks_for(accounts.named(owner)).filter(**given(status=status))
        tasks = having(tasks, pairs := wanted_pairs(metadata))
        found, cursor = self.newest(tasks.select_related("job__schedule"), limit)
        if json:
            following = next_page("/api/tasks", cursor, status=status, **as_query(pairs))
            self.say_json({"tasks": TaskSerializer(found, many=True).data, "next": following})
        else:
            self.say(display.task_table(found))

    @command()
    def show(self, id: Id, owner: Owner = ADMIN, json: AsJson = False) -> None:
        """Show a task with its runs and its whole output."""
        task = _find(accounts.named(owner), id)
        shape = TaskWithRunsSerializer(task).data
        if json:
            self.say_json(shape)
        else:
            self.say(display.task_page(task, shape["runs"]))

    @command()
    def cancel(self, id: Id, owner: Owner = ADMIN) -> None:
        """Cancel a task, and stop its work."""
        actor = accounts.named(owner)
        task = operations.cancel_task(actor, _find(actor, id).pk)
        stopped = task.status == TaskStatus.CANCELLED
        self.say(f"Cancelled the task {task.id}." if stopped else f"The task {task.id} is being stopped.")

    @command()
    def answer(
        self,
        id: Id,
        answer: Annotated[
            str | None, Argument(metavar="TEXT", help="The answer, or the reason to approve or deny.")
        ] = None,
        approve: Annotated[bool, Option("--approve", help="Allow the tool call that waits.")] = False,
        deny: Annotated[bool, Option("--deny", help="Refuse it.")] = False,
        question: Annotated[
            UUID | None, Option(metavar="ID", help="The question that you read. Refused if another is open.")
        ] = None,
        owner: Owner = ADMIN,
    ) -> None:
        """Answer a paused run's question, or approve or deny its tool call."""
        if approve and deny:
            raise CommandError("Give --approve or --deny, not both.")
        reply = given(approve=approve, reason=answer) if approve or deny else given(answer=answer)
        if not reply:
            raise CommandError("Give the answer's text, --approve or --deny.")
        actor = accounts.named(owner)
        task = _find(actor, id)
        run = task.runs.filter(status=RunStatus.PAUSED).first()
        if run is None:
            raise CommandError(f"The task waits for no answer: it is {task.status}.")
        operations.answer_run(actor, run.pk, reply | given(question_id=question and str(question)))
        self.say(f"Answered. Follow it with: horus task show {task.id}")


def _find(actor: Account, id: UUID) -> Task:
    task_of_run = operations.runs_for(actor).filter(pk=id).values_list("task_id", flat=True).first()
    return operations.get_or_404(operations.tasks_for(actor), task_of_run or id, "task")
