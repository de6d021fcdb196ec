"""Gets one response: from the agent's model, tried again where that can help, then from its fallbacks."""

import asyncio
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.tools import ToolDefinition

from horus.core.text import clean_json
from tasks_app.execution.base import Execution
from tasks_app.model_calls.admission import Admission, Call, ProviderBusy
from tasks_app.model_calls.providers import tiers
from tasks_app.model_calls.providers.clients import NoKey, NoTenantKey, Providers, key_for
from tasks_app.model_calls.providers.failures import Failed
from tasks_app.model_calls.records import trace_call
from tasks_app.model_calls.waiting import NotAdmitted
from tasks_app.models import Agent
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop.context_window import ContextWindow

# Seconds between tries. The last model gets long enough for a laptop's network to wake.
BACK_OFF = (1.0, 2.0, 4.0, 8.0)
TRIES_BEFORE_A_FALLBACK = 3


class Caller:
    def __init__(self, execution: Execution, agent: Agent, providers: Providers) -> None:
        self.admission = Admission(execution, agent)
        self._execution = execution
        self._providers = providers
        self._agent = agent
        self._endpoints = endpoints_of(agent)
        self._window: ContextWindow | None = None
        self._keys: dict[tuple[str, str], str] = {}

    async def mask_keys(self) -> None:
        """A run that goes on may call a tool before any model, and the tool's result may hold a key."""
        for endpoint in self._endpoints:
            with suppress(NoKey):
                await self._key(endpoint)

    async def _key(self, endpoint: Endpoint) -> str:
        if (source := (endpoint.key_variable, endpoint.api_key_secret)) not in self._keys:
            self._keys[source] = await key_for(self._execution, *source)
        return self._keys[source]

    async def wait_until_near(self) -> None:
        """End the turn here if its first call would mean a long wait."""
        try:
            with suppress(NoKey, ProviderBusy):
                await self.admission.wait_until_near(await self._describe(self._endpoints[0], lambda: 0))
        except NotAdmitted as refusal:
            raise EndTurn(refusal.result) from None

    async def respond(self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        causes = []
        while self._endpoints:
            try:
                return await self._within_window(self._endpoints[0], messages, tools)
            except NotAdmitted as refusal:
                raise EndTurn(refusal.result) from None
            except (Failed, NoKey, ProviderBusy) as failure:
                # The rest of the run stays with the fallback, rather than wait for this one at each step.
                causes.append(f"{self._endpoints.pop(0).model}: {failure}")
                self._window = None
                if isinstance(failure, NoTenantKey):
                    break
        raise EndTurn.failure(" ".join(causes))

    async def _within_window(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        if self._window is None:
            known = await self._providers.context_window(endpoint, await self._key(endpoint))
            self._window = ContextWindow(self._execution, self._agent, endpoint, known)
        return await self._window.send(messages, tools, partial(self._persist, endpoint))

    async def _persist(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        has_fallback = len(self._endpoints) > 1
        delays = iter(BACK_OFF[: TRIES_BEFORE_A_FALLBACK - 1] if has_fallback else BACK_OFF)
        while True:
            try:
                return await self._call(endpoint, messages, tools)
            except Failed as failure:
                # The next call waits for its turn. A rate limit uses a try only to make way for a fallback.
                if failure.is_rate_limit and (not has_fallback or next(delays, None)):
                    continue
                if not failure.may_pass or not (delay := next(delays, None)):
                    raise
                wait = max(delay * random.uniform(0.75, 1.25), failure.retry_after)
                if wait >= self._execution.seconds_left:
                    raise
                with self._execution.between_steps():
                    await asyncio.sleep(wait)

    async def _describe(self, endpoint: Endpoint, request_bytes: Callable[[], int]) -> Call:
        return Call(endpoint, await self._key(endpoint), request_bytes, has_fallback=len(self._endpoints) > 1)

    async def _call(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        execution = self._execution
        call = await self._describe(endpoint, lambda: _bytes_of(messages, tools))
        permit = await self.admission.admit(call)

        since, response, error = execution.now(), None, "Stopped before it answered."
        try:
            response = await self._providers.request(
                endpoint, call.key, messages, tools, permit.max_output_tokens
            )
            _make_storable(response)
            error = ""
        except Failed as failure:
            error = str(failure)
            if failure.is_rate_limit:
                await self.admission.slow_down(permit, failure.retry_after)
            if failure.usage:
                await self.admission.settle(permit, failure.usage, failure.served)
            else:
                await self.admission.give_up(permit, may_be_billed=failure.may_be_billed)
            raise
        finally:
            trace_call(execution, endpoint.model, since, messages[-1], response, error)
        await self.admission.settle(permit, response.usage, tiers.served(response))
        return response


def _bytes_of(messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
    offered = [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]
    return len(ModelMessagesTypeAdapter.dump_json(messages)) + len(str(offered).encode())


def _make_storable(response: ModelResponse) -> None:
    """A lone surrogate could be neither saved nor sent back."""
    response.provider_details = clean_json(response.provider_details)
    for part in response.parts:
        for name in vars(part).keys() & {"content", "args", "tool_name", "tool_call_id"}:
            setattr(part, name, clean_json(getattr(part, name)))
