"""Gets one response: from the agent's model, tried again where that can help, then from its fallbacks."""

import asyncio
import random
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.tools import ToolDefinition

from tasks_app.execution.base import Execution
from tasks_app.models import Agent, StepType
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.spending.usage import TOKENS
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import history
from tasks_app.targets.agent.providers.clients import NoKey, Providers, key_of
from tasks_app.targets.agent.providers.context_window import ContextWindow
from tasks_app.targets.agent.providers.failures import Failed
from tasks_app.targets.agent.providers.meter import Meter

# Seconds between tries. The last model gets long enough for a laptop's network to wake.
BACK_OFF = (1.0, 2.0, 4.0, 8.0)
TRIES_BEFORE_A_FALLBACK = 3


class Caller:
    def __init__(self, execution: Execution, agent: Agent, providers: Providers) -> None:
        self.meter = Meter(execution, agent)
        self._execution = execution
        self._providers = providers
        self._agent = agent
        self._endpoints = endpoints_of(agent)
        self._window: ContextWindow | None = None

    async def respond(self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        causes = []
        while self._endpoints:
            try:
                return await self._within_window(self._endpoints[0], messages, tools)
            except (Failed, NoKey) as failure:
                # The rest of the run stays with the fallback, rather than wait for this one at each step.
                causes.append(f"{self._endpoints.pop(0).model}: {failure}")
                self._window = None
        raise EndTurn.failure(" ".join(causes))

    async def _within_window(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        if self._window is None:
            known = await self._providers.context_window(endpoint, key_of(endpoint.key_variable))
            self._window = ContextWindow(self._execution, self._agent, endpoint, known)
        return await self._window.send(messages, tools, partial(self._persist, endpoint))

    async def _persist(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        for delay in BACK_OFF[: TRIES_BEFORE_A_FALLBACK - 1] if self._endpoints[1:] else BACK_OFF:
            try:
                return await self._call(endpoint, messages, tools)
            except Failed as failure:
                wait = max(delay * random.uniform(0.75, 1.25), failure.retry_after)
                if not failure.may_pass or wait >= self._execution.seconds_left:
                    raise
                await asyncio.sleep(wait)
        return await self._call(endpoint, messages, tools)

    async def _call(
        self, endpoint: Endpoint, messages: list[ModelMessage], tools: Sequence[ToolDefinition]
    ) -> ModelResponse:
        execution = self._execution
        execution.secrets.append(key := key_of(endpoint.key_variable))
        permit = await self.meter.permit(endpoint, lambda: _bytes_of(messages, tools))

        since, output, error = execution.now(), None, "Stopped before it answered."
        try:
            response = await self._providers.request(endpoint, key, messages, tools, permit.max_output_tokens)
            history.make_storable(response)
            output, error = _shown(response), ""
        except Failed as failure:
            error = str(failure)
            if failure.usage:
                await self.meter.settle(permit, endpoint, failure.usage)
            else:
                await self.meter.give_up(permit, may_be_billed=failure.may_be_billed)
            raise
        finally:
            sent = _text_of(messages[-1])
            execution.step(
                StepType.MODEL, endpoint.model, since, input=sent, output=output, error=error or None
            )
        await self.meter.settle(permit, endpoint, response.usage)
        return response


def _bytes_of(messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> int:
    offered = [(tool.name, tool.description, tool.parameters_json_schema) for tool in tools]
    return len(ModelMessagesTypeAdapter.dump_json(messages)) + len(str(offered).encode())


def _shown(response: ModelResponse) -> dict[str, Any]:
    return {
        "text": response.text,
        "tool_calls": [{"name": call.tool_name, "arguments": call.args} for call in response.tool_calls],
        "usage": {name: getattr(response.usage, name) for name in TOKENS},
    }
