"""Follows a relayed task in the result backend of the Celery app that runs it."""

import time
from collections.abc import Callable
from functools import cached_property
from typing import Any

from celery import Celery, states
from django.conf import settings

from horus.core.broker_tls import tls_options
from horus.core.text import one_line, redact, secrets_of_url

_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 1


class TaskResult:
    def __init__(self, task_id: str) -> None:
        self._id = task_id

    def has_succeeded(self) -> bool:
        """Asked before sending. An earlier attempt's failure is dropped, or it would pass for this one's."""
        status = self._ask(self._backend.get_task_meta)["status"]
        if status in states.PROPAGATE_STATES:
            self._ask(self._backend.forget)
        return bool(status == states.SUCCESS)

    def wait(self, log: Callable[[str], None]) -> Any:
        """Return the task's result, or raise with its exception. Only the run's timeout ends the wait."""
        pause, is_reachable = 0.05, True
        while True:
            try:
                found = self._ask(self._backend.get_task_meta)
            except ConnectionError as error:
                # The task is still under way, and a retry would send it again.
                if is_reachable:
                    log(f"{error} Still waiting.")
                is_reachable = False
            else:
                is_reachable = True
                if found["status"] == states.SUCCESS:
                    return found["result"]
                if found["status"] in states.PROPAGATE_STATES:
                    log(found.get("traceback") or f"The task's state is {found['status']}.")
                    raised = found["result"]
                    raise RuntimeError(f"The Celery task raised {type(raised).__name__}: {raised}")
            time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)

    def _ask(self, question: Callable[[str], Any]) -> Any:
        try:
            return question(self._id)
        except Exception as error:
            kind = ConnectionError if self._backend.exception_safe_to_retry(error) else RuntimeError
            raise kind(_unusable(error)) from None

    @cached_property
    def _backend(self) -> Any:
        if not (url := settings.HORUS_CELERY_RESULT_BACKEND):
            raise LookupError(
                "This worker has no HORUS_CELERY_RESULT_BACKEND, which `wait` needs. "
                "Set it to your Celery app's result backend."
            )
        if "://" not in url or url.startswith("rpc:"):
            raise ValueError(
                "HORUS_CELERY_RESULT_BACKEND must be a URL, such as redis://host:6379/1. "
                "Only your own app can read django-db, django-cache or rpc://."
            )
        app = Celery("horus-results", backend=url, fixups=[], set_as_current=False)
        app.conf.update(
            result_backend_transport_options=settings.HORUS_CELERY_RESULT_OPTIONS,
            result_backend_always_retry=False,
            redis_backend_use_ssl=tls_options(url),
            redis_socket_timeout=_TIMEOUT_SECONDS,
            redis_socket_connect_timeout=_TIMEOUT_SECONDS,
        )
        try:
            return app.backend
        except ValueError:
            # The parser's message may quote a part of the password.
            raise ValueError("HORUS_CELERY_RESULT_BACKEND is not the URL of a result backend.") from None
        except Exception as error:
            raise RuntimeError(_unusable(error)) from None


def _unusable(error: Exception) -> str:
    cause = redact(one_line(str(error)), secrets_of_url(settings.HORUS_CELERY_RESULT_BACKEND))
    return f"The backend in HORUS_CELERY_RESULT_BACKEND cannot be used: {cause}"
