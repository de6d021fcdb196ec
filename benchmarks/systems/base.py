"""What the harness needs of a scheduler, and the measurement of one herd."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from benchmarks.lab import Lab
from benchmarks.lateness import Arrivals, Figures, summarise
from benchmarks.meter import Roles

DAY = 86_400
WARM_UP = 200
# The harness shares the cores too, so it looks seldom. Arrival times do not depend on this.
POLL_SECONDS = 0.1
# A real herd is known long before. This is enough for each system here to do what it does ahead.
NOTICE_SECONDS = 5


def names_of(numbers: Iterable[int]) -> list[str]:
    return [f"job-{number}" for number in numbers]


def in_time(slot: int) -> bool:
    return time.time() < slot - NOTICE_SECONDS


class System(ABC):
    """A running scheduler whose daily schedules are known by number."""

    # A first guess at how long `place` takes: once, and for each schedule.
    starting_seconds = 0.1
    placing_seconds = 30e-6

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._slowness = 1

    @property
    @abstractmethod
    def roles(self) -> Roles:
        """The ids of its processes."""

    @abstractmethod
    def place(self, numbers: Sequence[int], slot: int) -> bool:
        """Make these schedules due at the slot. If that would not be in time, return False instead."""

    def conclude(self, complete: bool) -> float | None:
        """End a herd, dropping any backlog. A system that stores results returns when it had done so."""
        return None

    def rest(self) -> None:  # noqa: B027
        """Leave no upkeep that would slow the next herd, which may be a rival's."""

    def aim(self, numbers: Sequence[int]) -> int:
        """Make these schedules due at the first whole second that can be made, and return it."""
        self.rest()
        while True:
            placing = (self.starting_seconds + len(numbers) * self.placing_seconds) * self._slowness
            slot = math.ceil(time.time() + NOTICE_SECONDS + placing)
            if self.place(numbers, slot):
                return slot
            self._slowness *= 2

    def warm_up(self, numbers: Sequence[int]) -> None:
        numbers = numbers[:WARM_UP]
        slot = self.aim(numbers)
        while self.lab.receiver.count(slot) < len(numbers):
            if time.time() > slot + 60:
                raise RuntimeError("The warm-up's callbacks did not all arrive.")
            time.sleep(POLL_SECONDS)
        self.conclude(complete=True)

    def herd(self, numbers: Sequence[int], awaited: Sequence[int] | None = None) -> Figures:
        """Measure these schedules falling due together. Only the `awaited` ones count, by default all."""
        names = names_of(awaited or numbers)
        self.slot = slot = self.aim(numbers)
        give_up_at = slot + self.longest_wait(len(numbers))
        meter = self.lab.meter(self.roles)
        with self.lab.profiling(self.roles):
            while not (complete := self.lab.receiver.count(slot) >= len(names)) and time.time() < give_up_at:
                meter.sample()
                time.sleep(POLL_SECONDS)
            cut_off = time.time()
            # Dropping a backlog ends the processes that the meter reads.
            costs = {} if complete else meter.read()
            stored_at = self.conclude(complete)
            costs = costs or meter.read()
        self.arrivals: Arrivals = self.lab.receiver.take(slot)
        figures = summarise({slot: self.arrivals}, names, cut_off)
        if stored_at is not None:
            figures["stored_s"] = stored_at - slot - figures["last_s"]
        return figures | costs

    def turn(self, numbers: Sequence[int]) -> Figures:
        """A herd that another system's follows."""
        figures = self.herd(numbers)
        self.rest()
        return figures

    def longest_wait(self, size: int) -> float:
        return self.lab.options.cap_seconds
