"""Makes one model call. Connections are kept, so that runs share them."""

import asyncio
import os
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, cast

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from horus import environment
from horus.core.encryption import KeyMissing
from horus.core.errors import ValidationError, explain
from tasks_app.execution.base import Execution
from tasks_app.execution.secrets import NoSecret, secret_of
from tasks_app.model_calls.providers import failures
from tasks_app.model_calls.providers.connections import Connection
from tasks_app.model_calls.providers.failures import Failed
from tasks_app.model_calls.providers.model_settings import check_model_settings
from tasks_app.model_calls.providers.variable_names import is_variable_name
from tasks_app.spending import provider_catalog
from tasks_app.spending.endpoints import Endpoint
from tasks_app.spending.usage import TOKENS

# Where each tenant has its own key, there could be as many connections as tenants.
MAX_IDLE_CONNECTIONS = 100

_Identity = tuple[str, str, str, bool]
_CACHE_WHEN_ASKED = ("anthropic", "bedrock", "openrouter")


class NoKey(Exception):
    pass


class NoTenantKey(NoKey):
    """It ends the run. A fallback would put the tenant's calls on another key."""


def key_of(variable: str) -> str:
    key = os.environ.get(variable, "").strip() if variable else ""
    if variable and not is_variable_name(variable):
        raise NoKey("The agent holds what looks like a key in place of a variable's name. Edit the agent.")
    if variable and not key:
        raise NoKey(
            f"{variable} is not set for the worker. Set it in the worker's environment, or in the settings "
            f"file {environment.settings_file()}. Then restart the worker (or `horus serve`), "
            "which reads both only as it starts."
        )
    return key


async def key_for(execution: Execution, variable: str, secret: str) -> str:
    """The secret of the run's tenant if one is named, and otherwise the variable. Either is then masked."""
    if not secret:
        execution.secrets.append(key := key_of(variable))
        return key
    try:
        key = (await secret_of(execution, secret)).strip()
    except (NoSecret, KeyMissing) as error:
        raise NoTenantKey(str(error)) from None
    if not (key.isascii() and key.isprintable()):
        raise NoTenantKey(f"The secret {secret} cannot be sent as a key: it must be one line of ASCII.")
    return key


class Providers:
    def __init__(self) -> None:
        # The one that was used last comes last.
        self._connections: dict[_Identity, Connection] = {}
        self._connecting: defaultdict[_Identity, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._users: Counter[_Identity] = Counter()

    async def request(
        self,
        endpoint: Endpoint,
        key: str,
        messages: list[ModelMessage],
        tools: Sequence[ToolDefinition],
        max_tokens: int | None,
    ) -> ModelResponse:
        """Make one call, or raise Failed."""
        async with self._connection(endpoint, key) as connection:
            return await self._request(connection, endpoint, key, messages, tools, max_tokens)

    async def _request(
        self,
        connection: Connection,
        endpoint: Endpoint,
        key: str,
        messages: list[ModelMessage],
        tools: Sequence[ToolDefinition],
        max_tokens: int | None,
    ) -> ModelResponse:
        settings = _settings_of(endpoint) | connection.settings
        if max_tokens:
            settings["max_tokens"] = max_tokens
        model, sent_max_tokens = connection.model, connection.sends_max_tokens
        parameters = ModelRequestParameters(function_tools=list(tools))
        try:
            response = await model.request(model.prepare_messages(messages, parameters), settings, parameters)
        # Each SDK has errors of its own, and a malformed reply can raise anything.
        except Exception as error:
            failure = failures.explain(error, key)
            if sent_max_tokens and failures.wants_max_completion_tokens(failure):
                # Nothing but this refusal tells which name a server wants. The next try uses the other.
                connection.send_max_completion_tokens()
                failure.may_pass = True
            raise failure from None
        make_consistent(response.usage)
        if response.finish_reason == "error":
            raise failures.broken_off(response)
        return response

    async def context_window(self, endpoint: Endpoint, key: str) -> int | None:
        """In tokens, if the model is a known one."""
        async with self._connection(endpoint, key) as connection:
            return connection.model.context_window

    async def sdk_client(self, endpoint: Endpoint, key: str) -> Any:
        """To read its address and headers from. It may be closed at any time."""
        async with self._connection(endpoint, key) as connection:
            return connection.provider.client

    @asynccontextmanager
    async def _connection(self, endpoint: Endpoint, key: str) -> AsyncIterator[Connection]:
        """A connection holds its key, so only calls with that very key share it."""
        identity = endpoint.model, endpoint.base_url, key, bool(endpoint.api_key_secret)
        self._users[identity] += 1
        try:
            async with self._connecting[identity]:
                connection = self._connections.pop(identity, None) or await _connect(endpoint, key)
                self._connections[identity] = connection
            await self._close_oldest()
            yield connection
        finally:
            self._users[identity] -= 1
            if not self._users[identity]:
                del self._users[identity], self._connecting[identity]

    async def _close_oldest(self) -> None:
        idle = [identity for identity in self._connections if identity not in self._users]
        for connection in [self._connections.pop(identity) for identity in idle[:-MAX_IDLE_CONNECTIONS]]:
            await connection.exits.aclose()

    async def close(self) -> None:
        while self._connections:
            await self._connections.popitem()[1].exits.aclose()


async def _connect(endpoint: Endpoint, key: str) -> Connection:
    if not endpoint.base_url and (fault := provider_catalog.fault_in(endpoint.model)):
        raise Failed(fault)
    try:
        connection = await asyncio.to_thread(Connection, endpoint, key)
    except Exception as error:
        raise failures.not_set_up(error, key) from None
    connection.exits.push_async_callback(connection.http.aclose)
    await connection.exits.enter_async_context(connection.provider)
    return connection


def _settings_of(endpoint: Endpoint) -> ModelSettings:
    # The budget rests on this check, so it does not trust whatever wrote the row.
    try:
        check_model_settings(endpoint.model_settings)
    except ValidationError as error:
        raise Failed(f"The model_settings cannot be used. {explain(error)}") from None
    # pydantic-ai lets a provider's own cache settings prevail over `cache`, and knows which models can cache.
    asks = (endpoint.provider or "").removeprefix("gateway/") in _CACHE_WHEN_ASKED
    return cast(ModelSettings, ({"cache": True} if asks else {}) | endpoint.model_settings)


def make_consistent(usage: RequestUsage) -> None:
    """Counts that contradict each other could not be priced."""
    for name in TOKENS:
        setattr(usage, name, max(getattr(usage, name), 0))
    # Some servers count cached tokens apart from the input, rather than as a part of it.
    if (cached := usage.cache_read_tokens + usage.cache_write_tokens) > usage.input_tokens:
        usage.input_tokens += cached
