"""From an endpoint to pydantic-ai's model. Clients are kept, so that runs share their connections."""

import os
from collections.abc import Sequence

from anthropic import AsyncAnthropic
from openai import AsyncOpenAI, Omit, Timeout
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from tasks_app.spending.endpoints import Endpoint
from tasks_app.targets.agent.providers import failures
from tasks_app.targets.agent.variable_names import is_variable_name

# The run's own limit bounds the wait for an answer.
_TIMEOUT = Timeout(None, connect=10)
# Ollama and others know only the older `max_tokens`, and would ignore the limit.
_COMPATIBLE = OpenAIModelProfile(
    openai_chat_supports_max_completion_tokens=False,
    # pydantic-ai would cut `<think>` out of a report that speaks of it. `reply_text` tells the two apart.
    thinking_tags=("<earlier_reasoning>", "</earlier_reasoning>"),
)


class NoKey(Exception):
    pass


def key_of(variable: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not is_variable_name(variable):
        raise NoKey("The agent holds what looks like a key in place of a variable's name. Edit the agent.")
    if variable and not key:
        raise NoKey(f"{variable} is not set for the worker. Set it in its environment or its settings file.")
    return key


class _CompatibleClient(AsyncOpenAI):
    """For other vendors. Headers from the OPENAI_* variables are meant for OpenAI alone."""

    @property
    def default_headers(self) -> dict[str, str | Omit]:
        return {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
        }


class Providers:
    def __init__(self) -> None:
        self._models: dict[tuple[str, str, str], Model] = {}
        self._clients: list[AsyncOpenAI | AsyncAnthropic] = []

    async def request(
        self,
        endpoint: Endpoint,
        key: str,
        messages: list[ModelMessage],
        tools: Sequence[ToolDefinition],
        max_tokens: int | None,
    ) -> ModelResponse:
        """Make one call, or raise Failed."""
        parameters = ModelRequestParameters(function_tools=list(tools))
        settings = ModelSettings(max_tokens=max_tokens) if max_tokens else None
        try:
            model = self._model(endpoint, key)
            return await model.request(model.prepare_messages(messages, parameters), settings, parameters)
        except (exceptions.AgentRunError, exceptions.UserError, ValueError) as error:
            raise failures.explain(error) from None

    def _model(self, endpoint: Endpoint, key: str) -> Model:
        identity = endpoint.model, endpoint.base_url, key
        if identity not in self._models:
            self._models[identity] = self._connect(endpoint, key)
        return self._models[identity]

    def _connect(self, endpoint: Endpoint, key: str) -> Model:
        # Horus retries by itself, so that each try is traced and is held to the budget.
        if endpoint.provider == "anthropic":
            self._clients.append(anthropic := AsyncAnthropic(api_key=key, max_retries=0, timeout=_TIMEOUT))
            return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=anthropic))
        client_class = _CompatibleClient if endpoint.base_url else AsyncOpenAI
        client = client_class(
            api_key=key or "none", base_url=endpoint.base_url or None, max_retries=0, timeout=_TIMEOUT
        )
        self._clients.append(client)
        if not endpoint.base_url:
            return OpenAIResponsesModel(endpoint.name, provider=OpenAIProvider(openai_client=client))
        return OpenAIChatModel(
            endpoint.name, provider=OpenAIProvider(openai_client=client), profile=_COMPATIBLE
        )

    async def close(self) -> None:
        for client in self._clients:
            await client.close()
