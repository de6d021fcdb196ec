"""Answers webhooks apart from Django's handler, since anyone can call them and senders come in bursts.

One thread checks and stores all the requests that have come while it was busy. So a burst shares its
statements and commits, and a flood cannot take the API's threads.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from io import BytesIO
from typing import Any
from uuid import UUID

from corsheaders.middleware import CorsMiddleware
from django.core.exceptions import BadRequest
from django.core.handlers.asgi import ASGIRequest
from django.db import close_old_connections
from django.http import HttpResponse, JsonResponse
from django.middleware.security import SecurityMiddleware
from django.urls.converters import UUIDConverter

from horus.core.api.responses import error_response
from horus.core.db.outages import is_outage
from horus.core.errors import ValidationError
from horus_server.middleware import refusal_of_host
from schedules.inbox import hooks
from tasks_app.execution.database import Batcher, Database

# It slows a flood, and holds no thread.
REFUSAL_DELAY_SECONDS = 1
BATCH = 100

_PATH = re.compile(f"/api/hooks/({UUIDConverter.regex})/?")


def schedule_id(scope: dict[str, Any]) -> UUID | None:
    """Of the webhook that the request calls, if it calls one."""
    match = _PATH.fullmatch(scope["path"])
    return UUID(match[1]) if match and scope["method"] == "POST" else None


class HookIntake:
    """An ASGI application, which is given each body whole."""

    def __init__(self) -> None:
        self._batcher = Batcher(Database(threads=1), _receive_all, BATCH)
        # Only their headers are wanted.
        self._cors, self._security = CorsMiddleware(HttpResponse), SecurityMiddleware(HttpResponse)

    async def __call__(
        self,
        scope: dict[str, Any],
        receive: Callable[[], Awaitable[Any]],
        send: Callable[[Any], Awaitable[None]],
    ) -> None:
        answer = await self._answer_to(scope, (await receive())["body"])
        if answer.status_code >= 400 and answer.status_code != 413:
            await asyncio.sleep(REFUSAL_DELAY_SECONDS)
        answer["Content-Length"] = len(answer.content)
        headers = [(name.encode(), value.encode("latin-1")) for name, value in answer.items()]
        await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
        await send({"type": "http.response.body", "body": answer.content})

    async def _answer_to(self, scope: dict[str, Any], body: bytes) -> HttpResponse:
        id = schedule_id(scope)
        assert id is not None
        try:
            request = ASGIRequest(scope, BytesIO(body))
        except (BadRequest, LookupError, ValueError):
            return _answer(ValidationError("The Content-Type header cannot be read."))
        answer = refusal_of_host(request) or _answer(await self._receive((id, request)))
        self._cors.add_response_headers(request, answer)
        self._security.process_response(request, answer)
        return answer

    async def _receive(self, call: hooks.Call) -> hooks.Received | Exception:
        # Beat and workers lock a job for moments, but an edit of many schedules does for seconds.
        seconds = 0.005
        while isinstance(outcome := await self._batcher.submit(call), hooks.Locked):
            await asyncio.sleep(seconds)
            seconds = min(2 * seconds, 0.2)
        return outcome


def _receive_all(calls: Sequence[hooks.Call]) -> Sequence[hooks.Received | Exception]:
    # As between Django's own requests, so that a connection which has broken is replaced.
    close_old_connections()
    try:
        return hooks.receive(calls, waits=False)
    except Exception as error:
        if not is_outage(error):
            raise
        # The batcher would try again, and could store an input twice. The sender decides instead.
        return [error] * len(calls)


def _answer(outcome: hooks.Received | Exception) -> HttpResponse:
    if isinstance(outcome, hooks.Received):
        body, status = outcome.answer
        return JsonResponse(body, status=status)
    refusal = error_response(outcome, {})
    assert refusal is not None
    headers = {name: value for name, value in refusal.items() if name != "Content-Type"}
    return JsonResponse(refusal.data, status=refusal.status_code, headers=headers)
