"""Where the change that is being made comes from, for the record of who changed what."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import models


class ChangeSource(models.TextChoices):
    API = "api", "API"
    ADMIN = "admin", "Admin"
    MEMBER_PAGE = "console", "Member page"
    CLI = "cli", "Command line"
    FILE = "file", "Applied file"
    TOOL = "tool", "An agent's tool"
    PYTHON = "python", "Python"


_current: ContextVar[ChangeSource] = ContextVar("source", default=ChangeSource.PYTHON)


def current() -> ChangeSource:
    return _current.get()


@contextmanager
def changes_from(source: ChangeSource) -> Iterator[None]:
    token = _current.set(source)
    try:
        yield
    finally:
        _current.reset(token)
