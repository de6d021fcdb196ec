"""What passes between the lifecycle and the executors: work goes out, and a result comes back."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from tasks_app.models import Awaiting, Job, Outcome, RunStatus, SkipReason, Step, Trigger, WaitingFor

# A run is given up when this many resumes in a row finish no step, for it may be what kills its workers.
FRUITLESS_RESUMES = 3


class Wait(NamedTuple):
    """A run's columns of these names."""

    waiting_for: WaitingFor | None = None
    waiting_since: datetime | None = None
    provider_wait_ms: int = 0


class SpentBudget(NamedTuple):
    """A task's columns of these names."""

    budget: str
    budget_lifts_at: datetime


class ReachedBudget(NamedTuple):
    """The daily or monthly budget that stopped a run."""

    key: str
    holder: str
    name: str
    period: str
    limit: Decimal
    lifts_at: datetime


@dataclass(slots=True)
class Work:
    """A started run. `job.owner`, its tenant and roles, and `job.agent` are loaded: reading them is free."""

    run_id: UUID
    task_id: UUID
    lease: UUID
    job: Job
    kind: str
    attempt: int
    trigger: str
    slot: datetime | None
    started_at: datetime
    worked_ms: int = 0
    message: str = ""
    input_json: str | None = None
    thread_id: UUID | None = None
    # A run that is started bare, as callbacks are, has none of these.
    trial: bool = False
    timezone: str | None = None
    last_success_at: datetime | None = None
    state: str | None = None
    # For a turn in a conversation that a schedule began, that schedule's job. The turn's cost is its too.
    followed_up: Job | None = None
    # Set when the run has been at work before, and goes on from there.
    checkpoint: Any = None
    # A person's reply to the question on which it paused.
    answer: Any = None
    resumes_left: int | None = None
    wait: Wait = field(default_factory=Wait)
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def input(self) -> Any:
        return self.input_json and json.loads(self.input_json)

    @property
    def is_agent_test(self) -> bool:
        """No other one-off is a trial."""
        return self.trial and self.trigger == Trigger.API


class Result(NamedTuple):
    status: RunStatus
    output: Any = None
    error: str | None = None
    request: str | None = None
    outcome: Outcome | None = None
    out_of_budget: bool = False
    reached_budget: ReachedBudget | None = None
    # The text of `ctx.state`, if the run has changed it.
    state: str | None = None
    # For a failure: whether another attempt could help, and how long the other side asked us to wait.
    retryable: bool = True
    retry_after: float = 0
    # For an interruption: the worker let go between two steps, so the run is not the cause.
    handed_back: bool = False
    # For a pause.
    question: str | None = None
    awaiting: Awaiting | None = None
    # Where a paused run, or the retry of a failed one, goes on.
    checkpoint: Any = None
    # Why no work was done.
    skip: SkipReason | None = None
    spent_budget: SpentBudget | None = None
    # For a run that is put off: it is parked for this many seconds, unless it is recalled sooner.
    parked_for: float | None = None

    @classmethod
    def failure(cls, error: str, **details: Any) -> "Result":
        return cls(RunStatus.FAILED, error=error, **details)

    @classmethod
    def skipped(cls, reason: SkipReason, why: str, budget: SpentBudget | None = None) -> "Result":
        is_out = reason == SkipReason.BUDGET
        return cls(RunStatus.CANCELLED, error=why, skip=reason, out_of_budget=is_out, spent_budget=budget)

    @classmethod
    def put_off(cls, parked_for: float | None = None) -> "Result":
        """No work could be done yet. The run is queued again, and no attempt is spent."""
        return cls(RunStatus.QUEUED, parked_for=parked_for)


class Ending(NamedTuple):
    """A result, for a run that must still be running under this lease."""

    run_id: UUID
    job_id: UUID
    lease: UUID | None
    result: Result
    worked_ms: int | None = None
    # The last of its trace, if that is not stored yet.
    closing_step: Step | None = None
