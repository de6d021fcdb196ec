"""Waiting for a condition instead of sleeping for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.02


def wait_for(
    condition: Callable[[], T | None],
    timeout: float = 20,
    message: str | Callable[[], str] = "the condition never held",
) -> T:
    """Return the condition's first truthy value. A callable message is read when the wait fails."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() >= deadline:
            raise AssertionError(
                f"Gave up after {timeout:g} s: {message() if callable(message) else message}"
            )
        time.sleep(POLL_SECONDS)
    return value
