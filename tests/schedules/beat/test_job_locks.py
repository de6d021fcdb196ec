"""Beat locks a schedule's job with the schedule, and so passes over one whose job is in use."""

from django.db import transaction

from schedules.beat import claiming, retention
from schedules.models import Schedule
from tasks_app.lifecycle.locks import lock_jobs
from tasks_app.models import Task
from tests.support.plans import Plan
from tests.support.racing import at_once, needs_row_locks


@needs_row_locks
def test_a_schedule_whose_job_is_locked_is_neither_claimed_nor_pruned(transactional_db, time, operator):
    busy, free = Plan(operator), Plan(operator)
    Schedule.objects.update(partition=0, needs_pruning=True)
    time.advance(minutes=1)

    with transaction.atomic():
        lock_jobs([busy.id])
        at_once([lambda: claiming.fire_due(0)])
        at_once([retention.prune])

    assert Task.objects.get().job_id == free.id
    assert Schedule.objects.get(needs_pruning=True).pk == busy.id
