"""Decides whether DJANGO_SETTINGS_MODULE is meant for Horus, or was exported for another project."""

import os
import sys
from enum import IntEnum
from importlib import import_module

from django.conf import ENVIRONMENT_VARIABLE, settings

DEFAULT = "horus.settings"


class Verdict(IntEnum):
    OURS = 0
    UNREADABLE = 1
    FOREIGN = 2


def choose() -> None:
    """Keep a module that extends Horus's settings, and replace any other. Child processes inherit it."""
    named = os.environ.get(ENVIRONMENT_VARIABLE) or DEFAULT
    if named != DEFAULT and not settings.configured and (verdict := _examine(named)) != Verdict.OURS:
        if verdict != Verdict.FOREIGN:
            # It may have been meant for Horus, and be misspelt or broken.
            print(f"horus: {ENVIRONMENT_VARIABLE} is ignored: {named} cannot be imported.", file=sys.stderr)
        named = DEFAULT
    os.environ[ENVIRONMENT_VARIABLE] = named


def _examine(module: str) -> int:
    """In a fork, because another project's settings may print, exit, or export their own DATABASE_URL."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    verdict = Verdict.UNREADABLE
    try:
        silence = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(silence, stream)
        import_module(module)
        verdict = Verdict.FOREIGN
    finally:
        # Horus's settings load this first, so it is there even if they then refuse a value.
        os._exit(Verdict.OURS if "horus.environment" in sys.modules else verdict)
