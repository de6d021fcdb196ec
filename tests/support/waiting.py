"""Waiting for a condition instead of sleeping for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

SHORTEST_PAUSE, LONGEST_PAUSE = 0.02, 0.25


def wait_for(
    condition: Callable[[], T | None],
    timeout: float = 20,
    message: str | Callable[[], str] = "the condition never held",
) -> T:
    """Return the condition's first truthy value. A callable message is read when the wait fails."""
    asked = time.monotonic()
    deadline = asked + timeout
    while not (value := condition()):
        if time.monotonic() >= deadline:
            raise AssertionError(
                f"Gave up after {timeout:g} s: {message() if callable(message) else message}"
            )
        # A costly question is asked less often, to leave the processors to the work that it waits for.
        time.sleep(min(SHORTEST_PAUSE + 8 * (time.monotonic() - asked), LONGEST_PAUSE))
        asked = time.monotonic()
    return value
