"""A run that lost its worker goes back to the queue, as the same run, with all that it had stored."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from horus.core.db import bulk
from horus.core.ids import new_id
from tasks_app.lifecycle.verdicts import RunState
from tasks_app.lifecycle.work import Result
from tasks_app.models import Reservation, Run, RunStatus, Stage, Step, StepType


class Interrupted(NamedTuple):
    run: RunState
    result: Result
    worked_ms: int


def requeue(interrupted: Sequence[Interrupted], now: datetime) -> None:
    """Their jobs must be locked."""
    if not interrupted:
        return
    bulk.update(Run, [_queued(*each) for each in interrupted])
    bulk.insert(Step, bulk.rows_of(_step(run, result, now) for run, result, _ in interrupted))
    # A call that was in flight may have been billed. Once the run works again, it would seem to be so still.
    run_ids = [each.run.id for each in interrupted]
    Reservation.objects.filter(run_id__in=run_ids, totalled=False).update(forfeited=True)


def _queued(run: RunState, result: Result, worked_ms: int) -> dict[str, Any]:
    assert run.resumes_left is not None
    return {
        "id": run.id,
        "status": RunStatus.QUEUED,
        "stage": Stage.READY,
        "worked_ms": worked_ms,
        "resumes": run.resumes + 1,
        "resumes_left": run.resumes_left - (not result.handed_back),
    }


def _step(run: RunState, result: Result, now: datetime) -> Step:
    return Step(
        id=new_id(now), run_id=run.id, type=StepType.LOG, name="Resumed", started_at=now, output=result.error
    )
