"""What a long-running process changes in itself, to stand up to a herd."""

import gc
import resource
from contextlib import suppress


def allow_open_files(wanted: int) -> int:
    """Raise the process's limit towards `wanted`, and return how many of those it may open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def freeze_gc() -> None:
    """Call after boot. Python would otherwise keep scanning all of Django, and every run in flight."""
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
