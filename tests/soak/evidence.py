"""What the checker is given. Times are Unix seconds on the one clock that everything here shares."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple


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


class Task(NamedTuple):
    id: str
    status: str
    slot: int | None
    last_slot: int | None = None
    missed_slots: int = 0
    reason: str | None = None


class Run(NamedTuple):
    task: str
    attempt: int
    kind: str
    status: str
    lease: str | None
    started: float | None
    finished: float | None


@dataclass
class Delivery:
    """An entry in a receiver's own log. A model is told no task, slot or attempt."""

    arrived: float
    ended: float = math.inf
    accepted: bool = False
    webhook_id: str | None = None
    task: str | None = None
    slot: int | None = None
    attempt: int | None = None


@dataclass
class History:
    """One schedule or one-off: what was asked for, what the database holds, and what arrived."""

    name: str
    fields: dict
    id: str | None = None
    eras: list[Era] = field(default_factory=list)
    deleted: float | None = None
    next_slot: float | None = None
    tasks: list[Task] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)


class Freeze(NamedTuple):
    leases: set[str]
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
