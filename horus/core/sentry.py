"""Reports handlers' exceptions, and Horus's own bugs, to Sentry.

The client is private and has no integrations, so an event holds only what is put into it here: no local
variables, requests, command lines or breadcrumbs. Any of those could hold a key or a customer's text.
"""

import atexit
import logging
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextvars import ContextVar
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, NamedTuple

from django.conf import settings
from django.core.exceptions import SuspiciousOperation

from horus.core import extras
from horus.core.text import clean_json, redact, secrets_of_url, spellings
from horus.sdk.errors import Raised, answer_for

if TYPE_CHECKING:
    from sentry_sdk import Client

logger = logging.getLogger(__name__)

_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|DSN|HEADERS", re.IGNORECASE)


class RunScope(NamedTuple):
    tags: Mapping[str, str]
    secrets: Collection[str]


# The run that this task is executing, if any.
run_scope: ContextVar[RunScope | None] = ContextVar("run_scope", default=None)
_client: "Client | None" = None


def fault() -> str | None:
    """Why nothing can be reported, although SENTRY_DSN asks for it."""
    if not settings.SENTRY_DSN:
        return None
    if not extras.is_installed("sentry_sdk"):
        return f"SENTRY_DSN is set, and needs the sentry extra. {extras.how_to_install('sentry')}"
    from sentry_sdk.utils import Dsn

    try:
        Dsn(settings.SENTRY_DSN)
    except ValueError:
        return "SENTRY_DSN must be a DSN such as https://KEY@sentry.example/1."
    return None


def start() -> None:
    """Call after the last `django.setup()`, which removes logging's handlers."""
    global _client
    if why := fault():
        # The variable may be meant for handlers' own code, so it must not stop the process.
        logger.warning("No errors are reported. %s", why)
    elif settings.SENTRY_DSN:
        _client = _client or _new_client()
        logging.getLogger().addHandler(_BUGS)


def is_on() -> bool:
    return _client is not None


def _new_client() -> "Client":
    from sentry_sdk import Client

    release = os.environ.get("SENTRY_RELEASE") or f"horus@{version('horus-scheduler')}"
    client = Client(dsn=settings.SENTRY_DSN, release=release, default_integrations=False)
    atexit.register(client.close)
    return client


def report(exceptions: Sequence[Raised], request: Mapping[str, Any]) -> None:
    """What users' code raised in the present run, for a request that names a `handler` or a `tool`."""
    if scope := run_scope.get():
        called = {f"horus.{what}": request[what] for what in ("handler", "tool") if what in request}
        _send(exceptions, {**scope.tags, **called})


def _send(exceptions: Sequence[Raised], tags: dict[str, str]) -> None:
    """This only queues the event, for the SDK's own thread."""
    if _client is not None:
        values = redact(clean_json([_exception(raised) for raised in exceptions]), _secrets())
        _client.capture_event({"level": "error", "exception": {"values": values}, "tags": tags})


def _exception(raised: Raised) -> dict[str, Any]:
    frames = [
        {
            "filename": frame["file"],
            "function": frame["function"],
            "lineno": frame["line"],
            "context_line": frame["source"],
        }
        for frame in raised["frames"]
    ]
    named = {"type": raised["type"], "module": raised["module"], "value": raised["message"]}
    return {**named, "stacktrace": {"frames": frames}}


def _secrets() -> set[str]:
    """The run's, and whatever in the environment or the settings looks like one."""
    found = {*scope.secrets} if (scope := run_scope.get()) else set()
    # A settings module or the data folder may have given these, rather than the environment.
    found.update(settings.HORUS_ENCRYPTION_KEYS, [str(settings.DATABASES["default"].get("PASSWORD", ""))])
    for name, value in os.environ.items():
        found |= secrets_of_url(value)
        if _SECRET_VARIABLE.search(name):
            found |= spellings(value)
    return found


class _Bugs(logging.Handler):
    """In Horus's log, an error with a traceback is a bug."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info and record.exc_info[1]
        # Django logs a traceback for some requests that it refuses, and anyone can send those.
        if not error or isinstance(error, SuspiciousOperation):
            return
        try:
            exceptions = answer_for(error, _secrets())["exceptions"]
            for raised in exceptions:
                # A database's later lines quote the row.
                raised["message"] = raised["message"].partition("\n")[0]
            _send(exceptions, {"horus.bug": record.name})
        except Exception:
            self.handleError(record)


_BUGS = _Bugs(logging.ERROR)
