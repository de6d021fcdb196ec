"""Where a task's time went: each attempt as stretches of waiting and of working, on one scale."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from horus_server.console.formats import span
from tasks_app.models import Run, RunStatus

_LABELS = {"idle": "Waited", "busy": "Worked", "ask": "Waited for a person"}


@dataclass(frozen=True)
class Stretch:
    tone: str
    seconds: float
    percent: str


@dataclass(frozen=True)
class Lane:
    run: Run
    offset: str
    stretches: list[Stretch]

    @property
    def totals(self) -> Iterator[tuple[str, str]]:
        for tone, label in _LABELS.items():
            if parts := [stretch.seconds for stretch in self.stretches if stretch.tone == tone]:
                yield tone, f"{label} {span(sum(parts))}"


def lanes(runs: Sequence[Run], began: datetime, now: datetime) -> list[Lane]:
    """The runs are oldest first. Each waits from the end of the one before it, and the first from `began`."""
    measured = []
    since = began
    for run in runs:
        measured.append((run, (since - began).total_seconds(), _stretches(run, since, now)))
        since = run.finished_at or now
    whole = max((offset + sum(seconds for _, seconds in parts) for _, offset, parts in measured), default=0)

    def percent(seconds: float) -> str:
        return f"{100 * seconds / whole:.2f}" if whole else "0"

    return [
        Lane(run, percent(offset), [Stretch(tone, seconds, percent(seconds)) for tone, seconds in parts])
        for run, offset, parts in measured
    ]


def _stretches(run: Run, since: datetime, now: datetime) -> list[tuple[str, float]]:
    def between(first: datetime, last: datetime) -> float:
        return max((last - first).total_seconds(), 0)

    end = run.finished_at or now
    waited = ("idle", between(since, run.started_at or end))
    if run.started_at is None:
        return [waited]
    # An answer makes a run due again. Only the sum of its work is kept, so several pauses show as one.
    resumed = run.due_at > run.started_at
    elapsed, worked = between(run.started_at, end), run.worked_ms / 1000
    if not resumed and run.status != RunStatus.PAUSED:
        if run.resumes or run.waiting_for or run.provider_wait_ms:
            return [waited, ("busy", worked), ("idle", max(elapsed - worked, 0))]
        # One that was cancelled while it asked has worked for less than it lasted.
        asked = run.status == RunStatus.CANCELLED and worked and elapsed - worked > 1
        return [waited, ("busy", worked), ("ask", elapsed - worked)] if asked else [waited, ("busy", elapsed)]
    if run.status == RunStatus.RUNNING:
        before, after = worked, between(run.due_at, now)
    else:
        after = min(worked, between(run.due_at, end)) if run.finished_at else 0
        before = worked - after
    parts = [("busy", before), ("ask", max(elapsed - before - after, 0)), ("busy", after)]
    return [waited, *(part for part in parts if part[1])]
