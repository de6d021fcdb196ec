"""The hot path is set-based: a herd costs as many statements as a handful."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus.accounts.operations import create_account
from schedules.beat import claiming
from schedules.models import Schedule
from tasks_app import lifecycle
from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Ending, Result
from tasks_app.models import Kind, Run, RunStatus, Task
from tests.support import engine
from tests.support.plans import FAILURE, Plan


def statements_for(size, time):
    """Take a batch with many owners through a late tick, an overlap, and endings of both sorts."""
    counts = {}

    def count(name, step, *arguments):
        with CaptureQueriesContext(connection) as statements:
            result = step(*arguments)
        counts[name] = len(statements)
        return result

    owners = [create_account({"name": f"{size}-{number}", "kind": "operator"}) for number in range(size // 2)]
    plans = [Plan(owner) for owner in owners * 2]
    Schedule.objects.update(partition=0)
    time.advance(minutes=3)

    assert count("tick", claiming.fire_due, 0).total() == size
    with CaptureQueriesContext(connection) as statements:
        assert len(staging.take_ready(Kind.TASK, size, 0, time.now)) == size
    counts["dispatch"] = len(statements)
    staging.hand_back(Run.objects.values("pk"))
    works = count("start", engine.start)
    for name in ("new overlap", "further overlap"):
        time.advance(minutes=1)
        assert count(name, claiming.fire_due, 0).total() == size
    results = [Result(RunStatus.SUCCEEDED), FAILURE] * len(owners)
    endings = [
        Ending(work.run_id, work.job.pk, work.lease, result)
        for work, result in zip(works, results, strict=True)
    ]
    assert len(count("finish", lifecycle.finish, endings)) == size

    assert (Task.objects.count(), Run.objects.count()) == (3 * size, 1.5 * size)
    for plan in plans:
        plan.delete()
    return counts


def test_a_tick_a_dispatch_a_start_and_a_finish_do_not_grow_with_the_batch(time):
    assert statements_for(30, time) == statements_for(2, time)
