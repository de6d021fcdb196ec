"""Decides what a run's result means for its task. Nothing here touches the database."""

from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple
from uuid import UUID

from tasks_app.lifecycle.work import Result
from tasks_app.models import AUTOMATIC_TRIGGERS, NEVER_DROPPED, RunStatus, SkipReason, TaskStatus, Trigger

LONGEST_BACK_OFF = 3600


class RunState(NamedTuple):
    id: UUID
    task_id: UUID
    job_id: UUID
    owner_id: int
    kind: str
    attempt: int
    status: str
    lease: UUID | None
    cancel_requested: bool
    due_at: datetime
    started_at: datetime | None
    paused_at: datetime | None
    worked_ms: int
    thread_id: UUID | None
    checkpoint: Any
    resumes: int
    resumes_left: int | None
    waiting_for: str | None
    trigger: str
    slot: datetime | None
    trial: bool
    backfill: int
    # Whether anyone at all has subscribed to events.
    any_subscription: bool
    # From here on, the job's.
    job_kind: str
    origin: str
    max_attempts: int | None
    retry_delay_secs: int
    retry_backoff: float
    held: bool
    keeps_slots: bool
    remember: int
    deliver_to: list[str] | None

    @property
    def has_progress(self) -> bool:
        """It has done work, or been paused, and is not to begin anew."""
        return self.checkpoint is not None or self.paused_at is not None

    @property
    def delivers(self) -> bool:
        return bool(self.deliver_to) and not self.trial and self.trigger != Trigger.DELIVERY

    @property
    def is_remembered(self) -> bool:
        """A run whose result is not delivered must not use up what the next would report."""
        return not (self.trial or self.backfill)

    @property
    def is_held(self) -> bool:
        return self.held and self.trigger in AUTOMATIC_TRIGGERS

    @property
    def retry_delay(self) -> float:
        backoff = 2.0 if self.trigger == Trigger.DELIVERY else self.retry_backoff
        longest = max(self.retry_delay_secs, LONGEST_BACK_OFF)
        try:
            return min(self.retry_delay_secs * backoff ** (self.attempt - 1), longest)
        except OverflowError:
            return self.retry_delay_secs and longest

    @classmethod
    def columns(cls) -> list[str]:
        of_task = {name: f"task__{name}" for name in ("trigger", "slot", "trial", "backfill")}
        of_job = {
            name: f"job__{name.removeprefix('job_')}" for name in cls._fields[cls._fields.index("job_kind") :]
        }
        return [(of_task | of_job).get(name, name) for name in cls._fields]


class Verdict(Enum):
    COMPLETED = auto()
    FAILED = auto()
    CANCELLED = auto()
    PAUSED = auto()
    # A new run follows.
    RETRIED = auto()
    # It lost its worker: the same run goes on from its last finished step, and no attempt is spent.
    RESUMED = auto()
    # It cannot work yet: the same run is queued again, and no attempt is spent.
    POSTPONED = auto()
    # No work was done: the task gives way to a skip record.
    DROPPED = auto()

    @property
    def task_status(self) -> TaskStatus:
        return _TASK_STATUS.get(self, TaskStatus.RUNNING)


_TASK_STATUS = {
    Verdict.COMPLETED: TaskStatus.COMPLETED,
    Verdict.FAILED: TaskStatus.ERROR,
    Verdict.CANCELLED: TaskStatus.CANCELLED,
}

CANCELLED = Result(RunStatus.CANCELLED, error="Cancelled.")


def decide(run: RunState, result: Result) -> tuple[Result, Verdict]:
    """The result to store, and its consequence."""
    # Work that was done before a cancel reached it is reported as done.
    if result.status == RunStatus.SUCCEEDED:
        return result, Verdict.COMPLETED
    if run.cancel_requested:
        return (
            result if result.status == RunStatus.CANCELLED and not result.skip else CANCELLED,
            Verdict.CANCELLED,
        )
    if result.status == RunStatus.QUEUED:
        return result, Verdict.POSTPONED
    if result.skip:
        return result, _without_work(run, result.skip)
    if result.status == RunStatus.CANCELLED:
        return result, Verdict.CANCELLED
    if result.status == RunStatus.PAUSED:
        return result, Verdict.PAUSED
    if result.status == RunStatus.INTERRUPTED and _may_resume(run, result):
        return result._replace(status=RunStatus.QUEUED), Verdict.RESUMED
    attempts_left = run.max_attempts is None or run.attempt < run.max_attempts
    return result, Verdict.RETRIED if attempts_left and result.retryable else Verdict.FAILED


def _may_resume(run: RunState, result: Result) -> bool:
    return run.resumes_left is not None and (run.resumes_left > 0 or result.handed_back)


def _without_work(run: RunState, reason: SkipReason) -> Verdict:
    if run.trigger in NEVER_DROPPED:
        return Verdict.POSTPONED
    # A budget skips only a run that has finished no step, whatever it has noted.
    untouched = run.attempt == 1 and (reason == SkipReason.BUDGET or not run.has_progress)
    if run.trigger == Trigger.CRON:
        if reason == SkipReason.BUDGET:
            return Verdict.DROPPED if untouched else Verdict.CANCELLED
        return Verdict.DROPPED if untouched and not run.keeps_slots else Verdict.POSTPONED
    # Someone is watching a run-now or a chat, and should be told at once. Other work is still owed.
    watched = untouched and run.trigger in (Trigger.MANUAL, Trigger.CHAT)
    return Verdict.POSTPONED if reason == SkipReason.OWNER_UNAVAILABLE and not watched else Verdict.CANCELLED
