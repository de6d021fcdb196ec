import time

import pytest

from schedules.beat.clock_jumps import ClockWatch
from schedules.beat.upkeep import Upkeep


@pytest.fixture
def upkeep(db):
    """Does one round of beat's upkeep, as a beat that has just started."""
    return lambda: Upkeep(ClockWatch()).do_round(until=time.monotonic() + 60)
