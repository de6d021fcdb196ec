"""What is counted as it happens, because retention soon removes the rows that could tell."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from horus.core import counters
from horus.core.counters import Series
from tasks_app.lifecycle import Ended
from tasks_app.models import RunStatus, Usage
from tasks_app.spending.usage import TOKENS

LATENESS_BOUNDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800, float("inf"))


def count_endings(ended: Sequence[Ended], **signal: Any) -> None:
    amounts: dict[Series, float] = defaultdict(float)
    for end in ended:
        if end.result.skip or end.result.status == RunStatus.QUEUED:
            continue
        run = end.run
        amounts["runs", run.kind, end.result.status] += 1
        if run.started_at and run.paused_at is None:
            seconds = max((run.started_at - run.due_at).total_seconds(), 0)
            amounts["lateness", run.kind, str(bisect_left(LATENESS_BOUNDS, seconds))] += 1
            amounts["lateness_sum", run.kind] += seconds
    counters.add(amounts)


def count_usage(calls: Iterable[Usage]) -> None:
    amounts: dict[Series, float] = defaultdict(float)
    for call in calls:
        for name in TOKENS:
            amounts["tokens", call.agent, name.removesuffix("_tokens")] += getattr(call, name)
        amounts["cost", call.agent] += float(call.cost_usd or 0)
        amounts["unpriced", call.agent] += call.cost_usd is None
    counters.add(amounts)
