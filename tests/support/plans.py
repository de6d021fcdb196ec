"""A schedule as a test handles it: changed through the operations, and read back in a few words."""

from itertools import count

from schedules import operations
from schedules.models import Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import Run, Task
from tasks_app.operations import cancel_task

FAILURE = Result.failure("It broke.")

_numbers = count()


def hour(moment):
    return f"{moment:%H:%M:%S}".removesuffix(":00")


class Plan:
    """Fires every minute and calls a handler, unless the fields say otherwise."""

    def __init__(self, owner, **fields):
        target = {} if fields.keys() & {"handler_url", "agent"} else {"task": "echo"}
        defaults = {"name": f"plan-{next(_numbers)}", "cron": "* * * * *", **target}
        self.owner = owner
        self.id = operations.create_schedule(owner, defaults | fields).id

    def edit(self, **fields):
        operations.update_schedule(self.owner, self.id, fields)

    def run_now(self):
        return operations.run_now(self.owner, self.id)

    def cancel(self):
        cancel_task(self.owner, self.runs.last().task_id)

    def delete(self):
        operations.delete_schedule(self.owner, self.id)

    @property
    def row(self):
        return Schedule.objects.get(pk=self.id)

    @property
    def tasks(self):
        return Task.objects.filter(job=self.id).order_by("pk")

    @property
    def runs(self):
        return Run.objects.filter(job=self.id).order_by("pk")

    @property
    def statuses(self):
        return [run.status for run in self.runs]

    @property
    def history(self):
        """Its tasks, oldest first: `12:01 completed`, `manual pending` or `12:02-12:04 3 missed`."""
        return [
            f"{hour(task.slot)}-{hour(task.last_slot)} {task.missed_slots} {task.reason}"
            if task.missed_slots
            else f"{hour(task.slot) if task.slot else task.trigger} {task.status}"
            for task in self.tasks
        ]
