"""Finds what a handler did to its process that would break the next one."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Collection
from functools import partial

# The threads of an event loop that has just closed need a moment to end.
_WIND_DOWN_SECONDS = 0.2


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


def leaves_a_thread(before: Collection[threading.Thread]) -> bool:
    """Whether a thread that has started since is still at work. One that waits in a pool is not."""
    for thread in set(threading.enumerate()).difference(before):
        if not _is_idle(thread):
            thread.join(_WIND_DOWN_SECONDS)
            if not _is_idle(thread):
                return True
    return False


def _is_idle(thread: threading.Thread) -> bool:
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is None or frame.f_globals["__name__"] == "concurrent.futures.thread"


def _read(probe: Callable[[], object]) -> object:
    try:
        return probe()
    except Exception:
        return None
