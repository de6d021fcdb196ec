"""Gets one response: from the agent's model, tried again where that can help, then from its fallbacks."""

import asyncio
import random
from collections.abc import Sequence
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from horus.core.text import as_text, clean_json, cut, one_line
from tasks_app.execution.base import Execution
from tasks_app.models import Agent, StepType
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.spending.usage import TOKENS
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.providers.clients import NoKey, Providers, key_of
from tasks_app.targets.agent.providers.meter import Meter

# Seconds between tries. The last model gets long enough for a laptop's network to wake.
BACK_OFF = (1.0, 2.0, 4.0, 8.0)
TRIES_BEFORE_A_FALLBACK = 3


class Failed(Exception):
    def __init__(self, cause: str, *, may_pass: bool = False, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.may_pass = may_pass
        self.retry_after = retry_after or 0


class Caller:
    def __init__(self, execution: Execution, agent: Agent, providers: Providers) -> None:
        self.meter = Meter(execution, agent)
        self._execution = execution
        self._providers = providers
        self._endpoints = endpoints_of(agent)

    async def respond(self, messages: list[ModelMessage], tools: Sequence[ToolDefinition]) -> ModelResponse:
        causes = []
        while self._endpoints:
            try:
                return await self._persist(self._endpoints[0], messages, tools)
            except (Failed, NoKey) as failure:
                # The rest of the run stays with the fallback, rather than wait for this one at each step.
                causes.append(f"{self._endpoints.pop(0).model}: {failure}")
        raise EndTurn.failure(" ".join(causes))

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
        model = self._providers.model(endpoint, key)
        parameters = ModelRequestParameters(function_tools=list(tools))
        permit = await self.meter.permit(endpoint, lambda: _bytes_of(messages, tools))
        limits = ModelSettings(max_tokens=permit.max_output_tokens) if permit.max_output_tokens else None

        since, output, error = execution.now(), None, "Stopped before it answered."
        try:
            response = await model.request(model.prepare_messages(messages, parameters), limits, parameters)
            _make_storable(response)
            output, error = _shown(response), ""
        except (exceptions.AgentRunError, exceptions.UserError, ValueError) as raised:
            error = str(failure := _explain(raised))
            await self.meter.give_up(permit, may_be_billed=_may_be_billed(raised))
            raise failure from None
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


def _explain(error: Exception) -> Failed:
    if isinstance(error, exceptions.ModelHTTPError):
        body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
        detail = (body.get("message") or body) if isinstance(body, dict) else body
        reason = cut(one_line(as_text(detail or "no reason")), 500)
        passing = error.status_code in (408, 429) or error.status_code >= 500
        return Failed(
            f"The provider answered {error.status_code}: {reason}",
            may_pass=passing and not isinstance(error, exceptions.ModelQuotaExceededError),
            retry_after=error.retry_after,
        )
    if isinstance(error, exceptions.ModelConnectionError):
        return Failed("The provider could not be reached, or the connection broke.", may_pass=True)
    return Failed(f"The provider's reply could not be used: {cut(one_line(str(error)), 500)}")


def _may_be_billed(error: Exception) -> bool:
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    if isinstance(error, exceptions.ModelHTTPError):
        return error.in_stream
    return not isinstance(error, exceptions.UserError)


def _make_storable(response: ModelResponse) -> None:
    """A lone surrogate could be neither saved nor sent back."""
    response.provider_details = clean_json(response.provider_details)
    for part in response.parts:
        for name in vars(part).keys() & {"content", "args", "tool_name", "tool_call_id"}:
            setattr(part, name, clean_json(getattr(part, name)))


def _text_of(message: ModelMessage) -> str:
    return "\n\n".join(as_text(getattr(part, "content", "")) for part in message.parts)
