"""What the checker is given. Times are Unix seconds on the one clock that everything here shares."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A thawed worker may send what it was about to send before it notices that its lease is gone.
THAW_SECONDS = 5


class Timing(NamedTuple):
    """Slots come at each second whose remainder by `period` is `phase`: the checker needs no cron parser."""

    period: int
    phase: int

    @property
    def cron(self):
        if self.period < 60:
            return f"{self.phase}-59/{self.period} * * * * *"
        return f"{self.phase % 60} {self.phase // 60}-59/{self.period // 60} * * * *"

    def slots(self, after, before):
        first = math.floor(after) + 1
        return set(range(first + (self.phase - first) % self.period, math.ceil(before), self.period))


class Era(NamedTuple):
    """A timing, which took effect at some moment between a request and its answer."""

    timing: Timing
    asked: float
    answered: float


class Edit(NamedTuple):
    """A change to a schedule, or to its owner's `roles`."""

    fields: dict
    asked: float
    answered: float


class Task(NamedTuple):
    id: str
    status: str
    slot: int | None
    last_slot: int | None = None
    missed_slots: int = 0
    reason: str | None = None
    trigger: str = "cron"
    # Of a backfill's task, the input is its slot, and `slot` is None.
    input: Any = None


class Run(NamedTuple):
    task: str
    attempt: int
    kind: str
    status: str
    lease: str | None
    started: float | None
    finished: float | None
    resumes: int = 0

    def spans(self, moment):
        return (self.started or math.inf) <= moment <= (self.finished or math.inf)


@dataclass
class Delivery:
    """An entry in a receiver's own log. A model is told no task, slot or attempt, and logs what it bills."""

    arrived: float
    ended: float = math.inf
    accepted: bool = False
    webhook_id: str | None = None
    task: str | None = None
    slot: int | None = None
    attempt: int | None = None
    # Of a model call: whose key it came with, and how many replies its conversation already had.
    worker: str | None = None
    step: int = 0
    input: Any = None


class ToolCall(NamedTuple):
    tool: str
    arguments: dict


class Effect(NamedTuple):
    """An entry in the log of the service that the tools call."""

    call: ToolCall
    call_id: str | None
    arrived: float
    receipt: str


class Reply(NamedTuple):
    """What a person was shown and sent back: `{answer}` or `{approve}`."""

    question: str
    body: dict
    sent: float


class Message(NamedTuple):
    role: str
    content: str
    tool: str | None = None
    arguments: dict | None = None


@dataclass
class Event:
    """An entry in the subscriber's own log."""

    webhook_id: str
    body: dict
    is_signed: bool = True
    accepted: bool = False


class Waiting(NamedTuple):
    trigger: str
    input: Any
    since: float


@dataclass
class History:
    """One schedule or one-off: what was asked for, what the database holds, and what arrived."""

    name: str
    fields: dict
    id: str | None = None
    eras: list[Era] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    deleted: float | None = None
    next_slot: float | None = None
    tasks: list[Task] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    # Of a schedule with triggers: the hooks that were accepted, the slots of its backfill, and its inbox.
    hooks: list | None = None
    backfill: list[int] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    # None where nobody has subscribed.
    events: list[Event] | None = None
    # Of an agent with tools. The plan holds the calls in each of the model's replies but the last.
    plan: list[list[ToolCall]] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    transcript: list[Message] = field(default_factory=list)

    @property
    def has_lost_rights(self):
        return any("roles" in edit.fields for edit in self.edits)


class Freeze(NamedTuple):
    leases: set[str]
    began: float
    ended: float
    worker: str | None = None


class Loss(NamedTuple):
    """A worker was killed, frozen or cut off from the database. One that was asked to stop is not lost."""

    worker: str
    began: float
    ended: float


@dataclass
class Evidence:
    histories: list[History]
    # When the last fault was lifted.
    faults_end: float
    freezes: list[Freeze] = field(default_factory=list)
    # Processes that died unasked or logged a traceback, and requests that were answered wrongly.
    mishaps: list[str] = field(default_factory=list)
    losses: list[Loss] = field(default_factory=list)
