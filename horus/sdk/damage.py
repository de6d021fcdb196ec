"""Finds what a handler did to its process that would break the next one."""

import asyncio
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection
from functools import partial

# The threads of an event loop that has just closed need a moment to end.
_WIND_DOWN_SECONDS = 0.2
_POOL_WAITING = "concurrent.futures.thread", "_worker"


def _stream(name: str, descriptor: int) -> object:
    stream, file = getattr(sys, name), os.fstat(descriptor)
    return stream, stream.closed, file.st_dev, file.st_ino


def _alarm() -> object:
    return signal.getsignal(signal.SIGALRM), signal.SIGALRM in signal.pthread_sigmask(signal.SIG_BLOCK, ())


_PROBES: dict[str, Callable[[], object]] = {
    "stdin was closed or replaced": partial(_stream, "stdin", 0),
    "stdout was closed or replaced": partial(_stream, "stdout", 1),
    "stderr was closed or replaced": partial(_stream, "stderr", 2),
    "its working directory was deleted": lambda: bool(os.getcwd()),  # noqa: PTH109
    "its user or group was changed": lambda: (os.getuid(), os.geteuid(), os.getgid(), os.getegid()),
    "SIGALRM was taken over": _alarm,
    # While it is ignored, every subprocess seems to exit with 0.
    "SIGCHLD was ignored": lambda: signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN,
}


class Baseline:
    """The process as it is before its first run."""

    def __init__(self) -> None:
        self._readings = {damage: _read(probe) for damage, probe in _PROBES.items()}

    def damage(self) -> str | None:
        changed = (damage for damage, probe in _PROBES.items() if _read(probe) != self._readings[damage])
        return next(changed, None)


def threads_at_work() -> set[threading.Thread]:
    """One that waits in a pool is not."""
    return {thread for thread in threading.enumerate() if not _is_idle(thread)}


def leaves_a_thread(at_work_before: Collection[threading.Thread]) -> bool:
    for thread in threads_at_work().difference(at_work_before):
        thread.join(_WIND_DOWN_SECONDS)
        if not _is_idle(thread):
            return True
    return False


def leaves_a_task() -> bool:
    """Whether this thread's event loop, which `run_until_complete` leaves open, has work for its next use."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return bool(_read(lambda: asyncio.all_tasks(asyncio.get_event_loop())))


def _is_idle(thread: threading.Thread) -> bool:
    if (frame := sys._current_frames().get(thread.ident or 0)) is None:
        return True
    is_waiting = (frame.f_globals.get("__name__"), frame.f_code.co_name) == _POOL_WAITING
    # It may not have woken yet for work that was just submitted.
    return is_waiting and frame.f_locals["work_queue"].empty()


def _read(probe: Callable[[], object]) -> object:
    try:
        return probe()
    except Exception:
        return None
