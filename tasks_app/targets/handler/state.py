"""Saves a schedule's `ctx.state` in the transaction of the success that changed it."""

from collections.abc import Sequence
from typing import Any

from tasks_app.lifecycle import Ended
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.models import JobState, Origin


def keep_states(ended: Sequence[Ended], **signal: Any) -> None:
    states = [
        JobState(job_id=end.run.job_id, value=end.result.state)
        for end in ended
        if end.result.state is not None and end.verdict is Verdict.COMPLETED
        if end.run.origin == Origin.SCHEDULE and end.run.is_remembered
    ]
    JobState.objects.bulk_create(
        states, update_conflicts=True, unique_fields=["job"], update_fields=["value"]
    )
