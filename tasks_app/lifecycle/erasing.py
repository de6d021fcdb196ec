"""Deletes jobs whose history may be too long for one transaction. A worker stops a run that is deleted."""

from collections.abc import Collection
from uuid import UUID

from tasks_app.lifecycle.ending import delete_runs
from tasks_app.models import Run, Task

# A run takes its steps and its conversation along.
RUNS = 250
TASKS = 1000


def delete_history(job_ids: Collection[UUID]) -> bool:
    """Delete a batch of these locked jobs' runs and tasks, in any state. Returns whether more may be left."""
    runs = list(Run.objects.filter(task__job__among=job_ids).values_list("pk", flat=True)[:RUNS])
    delete_runs(Run.objects.filter(pk__among=runs))
    if len(runs) == RUNS:
        return True
    tasks = list(Task.objects.filter(job__among=job_ids).values_list("pk", flat=True)[:TASKS])
    Task.objects.filter(pk__among=tasks).only("pk").delete()
    return len(tasks) == TASKS
