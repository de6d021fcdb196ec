"""The way in through which a change is being made, for the record of who changed what."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import models


class Way(models.TextChoices):
    API = "api", "API"
    ADMIN = "admin", "Admin"
    CONSOLE = "console", "Member page"
    CLI = "cli", "Command line"
    FILE = "file", "Applied file"
    TOOL = "tool", "An agent's tool"
    PYTHON = "python", "Python"


_current: ContextVar[Way] = ContextVar("way", default=Way.PYTHON)


def current() -> Way:
    return _current.get()


@contextmanager
def through(way: Way) -> Iterator[None]:
    token = _current.set(way)
    try:
        yield
    finally:
        _current.reset(token)
