"""One run's calls. Each waits for its turn, goes to the provider, is relayed back, and is recorded."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web

from horus.core.text import MASK, as_text, cut, maskable, one_line
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.model_calls.admission import Admission, Call, Permit
from tasks_app.model_calls.providers import failures
from tasks_app.model_calls.records import ConversationWriter, trace_call
from tasks_app.model_calls.waiting import NotAdmitted
from tasks_app.models import Agent, RecordedCall
from tasks_app.spending.budgets import Spent
from tasks_app.spending.endpoints import Endpoint
from tasks_app.targets.handler.meter.apis import Exchange
from tasks_app.targets.handler.meter.refusals import Refused
from tasks_app.targets.handler.meter.relay import relay
from tasks_app.targets.handler.meter.replay import Replay
from tasks_app.targets.handler.meter.upstream import Upstream, returned_headers

# How long a call may go on after its run, so that its provider can say what it used.
LAST_CALLS_SECONDS = 1


class MeteredRun:
    def __init__(self, execution: Execution, agent: Agent, upstream: Upstream) -> None:
        self.upstream = upstream
        self.replay = Replay(execution)
        # What the run ends with, whatever the handler makes of the refusal that it got.
        self.failure: Result | None = None
        self._execution = execution
        self._admission = Admission(execution, agent)
        # A run has one place in its provider's line.
        self._admitting = asyncio.Lock()
        self._conversation = ConversationWriter(execution)
        self._in_flight: set[asyncio.Task[Any]] = set()
        # The run's clock stands still while one call waits, so it cannot end another that hangs.
        self._send = partial(upstream.send, seconds=execution.work.job.timeout_secs)

    async def begin(self) -> None:
        """Raises NotAdmitted if the wait would be long: only now can the run still give up its place."""
        await self.replay.load()
        await self._admission.wait_until_near(Call(self.upstream.endpoint, self.upstream.key, lambda: 0))
        await self._admission.stay_in_place()

    @contextmanager
    def call_in_flight(self) -> Iterator[None]:
        task = asyncio.current_task()
        assert task is not None
        # A module may call the model while its process still boots.
        self._execution.has_begun = True
        self._in_flight.add(task)
        try:
            yield
        finally:
            self._in_flight.discard(task)

    async def end_calls(self) -> None:
        if self._in_flight:
            with self._execution.not_working():
                _, unfinished = await asyncio.wait(self._in_flight, timeout=LAST_CALLS_SECONDS)
                for call in unfinished:
                    call.cancel()
                await asyncio.gather(*unfinished, return_exceptions=True)

    async def pass_on_free(self, request: web.Request, body: bytes) -> web.Response:
        try:
            async with await self._send(request, body) as reply:
                return await self._whole(reply)
        except (aiohttp.ClientError, TimeoutError):
            raise Refused(502, failures.UNREACHABLE) from None

    async def pass_on(self, request: web.Request, exchange: Exchange) -> web.StreamResponse:
        call = Call(
            self._endpoint_for(exchange.request),
            self.upstream.key,
            partial(len, exchange.body),
            output_tokens=exchange.output_tokens,
        )
        if recorded := await self.replay.answer_to(exchange.digest):
            return await self._repeat(request, exchange, call, recorded)
        while True:
            permit = await self._admit(call)
            # A client that timed out while it waited will ask again.
            if request.transport is None or request.transport.is_closing():
                await self._admission.give_up(permit, may_be_billed=False)
                return web.Response(status=408)
            if (response := await self._try(request, exchange, permit)) is not None:
                return response

    async def _admit(self, call: Call) -> Permit:
        async with self._admitting:
            try:
                return await self._admission.admit(call)
            except Spent as spent:
                self.failure = spent.failure
                raise Refused(402, str(spent)) from None
            except NotAdmitted as refusal:
                self.failure = refusal.result
                # Only a wait that took too long is worth another attempt.
                raise Refused(429 if refusal.result.retryable else 400, str(refusal.result.error)) from None

    async def _try(
        self, request: web.Request, exchange: Exchange, permit: Permit
    ) -> web.StreamResponse | None:
        """None if the provider's rate limit turned it down."""
        admission, since = self._admission, self._execution.now()
        error, may_be_billed, is_answered = "Stopped before it answered.", True, False
        try:
            async with await self._send(request, exchange.body, model=exchange.request["model"]) as reply:
                if reply.status != 200 or reply.content_type != "text/event-stream":
                    failure = failures.in_reply(
                        reply.status, await reply.read(), reply.headers, self.upstream.key
                    )
                    if failure and not failure.usage:
                        error, may_be_billed = str(failure), failure.may_be_billed
                        if not failure.is_rate_limit:
                            return await self._whole(reply)
                        await admission.slow_down(permit, failure.retry_after)
                        return None
                    content: bytes | AsyncIterable[bytes] = await reply.read()
                else:
                    content = reply.content.iter_any()
                is_answered = True
                keep = partial(self.replay.keep, permit.id, exchange.digest, reply.content_type)
                return await relay(request, exchange, returned_headers(reply), content, keep)
        except aiohttp.ClientError as cause:
            error = failures.UNREACHABLE
            may_be_billed = not isinstance(
                cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            raise Refused(502, error) from None
        except TimeoutError:
            error = "The provider did not answer within the run's timeout."
            raise Refused(502, error) from None
        finally:
            if is_answered:
                await self._record(exchange, permit, since)
            else:
                trace_call(
                    self._execution,
                    permit.call.endpoint.model,
                    since,
                    exchange.asked(),
                    None,
                    error,
                    exchange.operation,
                )
                await admission.give_up(permit, may_be_billed=may_be_billed)

    async def _repeat(
        self, request: web.Request, exchange: Exchange, call: Call, recorded: RecordedCall
    ) -> web.StreamResponse:
        since, body = self._execution.now(), bytes(recorded.body)
        content = _as_stream(body) if recorded.content_type == "text/event-stream" else body
        response = await relay(request, exchange, {"content-type": recorded.content_type}, content, None)
        await self._record(exchange, Permit(call, recorded.id, 0, None), since, replayed=True)
        return response

    async def _record(self, exchange: Exchange, permit: Permit, since: datetime, **remarks: Any) -> None:
        asked, answer = exchange.asked(), exchange.answer()
        error = (
            exchange.error and f"The provider sent an error: {cut(one_line(as_text(exchange.error)), 500)}"
        )
        if exchange.is_estimated:
            error = "The reply broke off before its tokens were counted, so they are estimated."
        trace_call(
            self._execution,
            permit.call.endpoint.model,
            since,
            asked,
            answer,
            error,
            exchange.operation,
            **remarks,
        )
        if messages := [message for message in (asked, answer) if message.parts]:
            self._conversation.append(messages)
        # A replayed call has its first usage's id, so it adds a row only if a crash lost that one.
        if answer.usage.total_tokens or not remarks:
            await self._admission.settle(permit, answer.usage, exchange.served)

    async def _whole(self, reply: aiohttp.ClientResponse) -> web.Response:
        """Providers quote the key in some errors."""
        body = await reply.read()
        for key in maskable([self.upstream.key]):
            body = body.replace(key.encode(), MASK.encode())
        return web.Response(body=body, status=reply.status, headers=returned_headers(reply))

    def _endpoint_for(self, request: dict[str, Any]) -> Endpoint:
        """The agent's own prices are for its own model, and its settings for its own calls."""
        own, name = self.upstream.endpoint, request["model"]
        tier = {key: request[key] for key in ("service_tier", "speed") if isinstance(request.get(key), str)}
        if name != own.name:
            own = Endpoint(f"{own.provider}:{name}" if own.provider else name, own.base_url, own.api_key_env)
        return replace(own, model_settings={"extra_body": tier})


async def _as_stream(body: bytes) -> AsyncIterator[bytes]:
    yield body
