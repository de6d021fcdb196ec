"""The time zone in which the console shows times. Django's own would also move the UTC days of usage."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from datetime import UTC, tzinfo

from django.http import HttpRequest, HttpResponse

from schedules.triggers.clock.cron import CronError, zone

View = Callable[[HttpRequest], HttpResponse]

# console.js sets it to the browser's zone.
COOKIE = "horus_zone"

_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)


def middleware(view: View) -> View:
    def with_viewer(request: HttpRequest) -> HttpResponse:
        token = _request.set(request)
        try:
            return view(request)
        finally:
            _request.reset(token)

    return with_viewer


def current() -> tzinfo:
    if (request := _request.get()) and (name := request.COOKIES.get(COOKIE)):
        with suppress(CronError):
            return zone(name)
    return UTC
