"""Sends a signed HTTP request through the guarded client."""

from typing import Any

from horus.accounts import rights
from horus.core.encryption import readable
from horus.core.outbound.client import Client, Unreachable
from horus.core.outbound.rules import Forbidden, Malformed, host_of, mask
from horus.core.text import as_bytes
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import Origin
from tasks_app.targets.callback.host_limits import HostLimits
from tasks_app.targets.callback.replies import result_of, secrets_in
from tasks_app.targets.callback.signing import signature_headers
from tasks_app.targets.delivery import answer_links, executor
from tasks_app.targets.delivery.destinations import is_url
from tasks_app.targets.handler.gates import CallbackGates

_BODILESS_METHODS = ("GET", "HEAD")


class CallbackExecutor:
    def __init__(self) -> None:
        self._client = Client()
        self._hosts = HostLimits(self._client.connecting)
        self._gates = CallbackGates()

    async def execute(self, execution: Execution) -> Result:
        job = execution.work.job
        url, body = job.handler_url, job.body
        if job.origin == Origin.DELIVERY:
            assert job.deliver_to and job.body
            url, body = job.deliver_to[0], job.body
            if body.get("question_id"):
                body = await execution.database.call(answer_links.with_link, body, url)
                # A refusal may quote the link, and more people may read that than may answer.
                execution.secrets += answer_links.secrets_in(body)
            if not is_url(url):
                return await executor.deliver(execution, url, body)
        readable(url, "The URL's query")
        readable(job.headers, "The headers")
        host = host_of(url)
        with execution.not_working():
            if not await self._hosts.enter(host, execution.work, is_tls=url.lower().startswith("https")):
                return Result.put_off()
        try:
            # Only now, so that a run which is put off has not run its gate.
            if job.gate and (ending := await self._gates.ask(execution, job.gate)):
                return ending
            return await self._send(execution, job.method, url, job.headers or {}, body)
        finally:
            self._hosts.leave(host)

    async def _send(
        self, execution: Execution, method: str, url: str, headers: dict[str, str], body: Any
    ) -> Result:
        work, now, owner = execution.work, execution.now(), execution.work.job.owner
        execution.request = f"{method} {mask(url)}"
        timestamp = int(now.timestamp())
        if body is None and method not in _BODILESS_METHODS:
            body = _default_body(work, timestamp)
        content, content_type = _encode(body)
        sent = signature_headers(owner.signing_secrets(now), str(work.task_id), timestamp, content or b"")
        if content_type and not any(name.lower() == "content-type" for name in headers):
            sent["Content-Type"] = content_type
        try:
            reach = rights.callback_reach(owner)
            reply = await self._client.request(method, url, reach=reach, headers=headers | sent, body=content)
        except (Forbidden, Malformed, Unreachable) as error:
            return Result.failure(str(error))
        # An entry promises every slot, and nobody may be watching to run a lost one again.
        never_gives_up = work.job.keeps_slots and work.job.max_attempts is None
        return result_of(reply, secrets_in(url, headers) + execution.secrets, never_gives_up=never_gives_up)

    async def close(self) -> None:
        await self._client.close()
        await self._gates.close()


def _default_body(work: Work, timestamp: int) -> dict[str, Any]:
    return {
        "name": work.job.name,
        "app_id": work.job.owner.name,
        "scheduled_for": timestamp,
        "slot": int(work.slot.timestamp()) if work.slot else None,
        "task_id": work.task_id,
        "attempt": work.attempt,
        **({"input": work.input} if work.input_json else {}),
    }


def _encode(body: Any) -> tuple[bytes | None, str | None]:
    if body is None:
        return None, None
    if isinstance(body, str):
        return body.encode(), "text/plain; charset=utf-8"
    return as_bytes(body), "application/json"
