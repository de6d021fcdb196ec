"""Asks again and again until work is no longer under way."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from horus.client.errors import Throttled, Unavailable, Unreachable, WaitTimeout
from horus.client.shapes import Erasure, Run, TaskWithRuns

W = TypeVar("W", Erasure, Run, TaskWithRuns)

FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 2.0


def wait(look: Callable[[], W], what: str, timeout: float | None) -> W:
    """The work outlives a restart of the server, and so does the wait."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    pause = FIRST_PAUSE_SECONDS
    while True:
        asked_to_wait = 0
        try:
            work = look()
        except (Unreachable, Unavailable, Throttled) as error:
            if time.monotonic() >= deadline:
                raise
            asked_to_wait = getattr(error, "retry_after", None) or 0
        else:
            if not work.is_under_way:
                return work
            if time.monotonic() >= deadline:
                raise WaitTimeout(f"The {what} is still {work.status} after {timeout:g} seconds.")
        time.sleep(max(0, min(max(pause, asked_to_wait), deadline - time.monotonic())))
        pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)
