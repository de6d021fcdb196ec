"""Finds what a handler did to its process that would break the next one."""

import os
import signal
import sys
from collections.abc import Callable
from functools import partial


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


def _read(probe: Callable[[], object]) -> object:
    try:
        return probe()
    except Exception:
        return None
