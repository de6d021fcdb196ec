"""From an endpoint to pydantic-ai's model, with the SDK's own retries off.

Horus retries by itself, so that each try is traced and is held to the budget.
"""

from contextlib import AsyncExitStack
from typing import Any

import anthropic
from openai import AsyncOpenAI
from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import DEFAULT_THINKING_TAGS
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.providers.gateway import gateway_provider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings
from yarl import URL

from tasks_app.model_calls.providers.http_client import (
    TIMEOUT,
    HttpClient,
    keep_openai_headers_from,
    keep_workers_account_from,
)
from tasks_app.spending.endpoints import Endpoint
from tasks_app.spending.provider_catalog import PROVIDERS

# pydantic-ai would cut `<think>` out of a report that speaks of it. `reply_text` tells the two apart.
_THINKING_TAGS = ("<earlier_reasoning>", "</earlier_reasoning>")
# SDKs whose retries are turned off with each request, rather than on the client.
_RETRIES_BY_REQUEST = ("cohere", "google", "groq", "mistral")


class Connection:
    """Making one blocks: it imports the SDK, and may look for a cloud's credentials."""

    def __init__(self, endpoint: Endpoint, key: str) -> None:
        self.http = HttpClient()
        self.exits = AsyncExitStack()
        self.settings = ModelSettings()
        known = PROVIDERS[endpoint.provider] if endpoint.provider else None
        if not (endpoint.provider or "").startswith("openai"):
            keep_openai_headers_from(self.http, key or "none")
        if endpoint.api_key_secret:
            keep_workers_account_from(self.http, key)
        if known is None or known.base_url:
            self.provider = self._compatible(known.base_url if known else endpoint.base_url, key)
            # Ollama and others know only the older `max_tokens`, and would ignore the limit.
            profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=bool(known))
            self.model: Model = OpenAIChatModel(endpoint.name, provider=self.provider, profile=profile)
            if known is None:
                # pydantic-ai would drop the `thinking` setting for any model that is not OpenAI's.
                self._change_profile(supports_thinking=True)
        else:
            self.provider = self._named(str(endpoint.provider), key)
            self.model = infer_model(endpoint.model, lambda _: self.provider)
            if known.extra in _RETRIES_BY_REQUEST:
                self.settings["max_retries"] = 0
        _stop_retries(getattr(self.model, "client", None))
        if self.model.profile.get("thinking_tags", DEFAULT_THINKING_TAGS) == DEFAULT_THINKING_TAGS:
            self._change_profile(thinking_tags=_THINKING_TAGS)

    @property
    def sends_max_tokens(self) -> bool:
        """Whether a chat completion's limit goes by its older name."""
        return self.model.profile.get("openai_chat_supports_max_completion_tokens") is False

    def send_max_completion_tokens(self) -> None:
        self._change_profile(openai_chat_supports_max_completion_tokens=True)

    def _change_profile(self, **changes: Any) -> None:
        self.model.profile = {**self.model.profile, **changes}  # type: ignore[typeddict-item]

    def _compatible(self, base_url: str, key: str) -> Provider[Any]:
        # Azure's portal shows a deployment's whole URL, with a query that every request needs.
        address, query = base_url.partition("?")[0].removesuffix("/chat/completions"), URL(base_url).query
        client = AsyncOpenAI(
            api_key=key or "none",
            base_url=address,
            default_query=dict(query),
            default_headers={"api-key": key} if key and "api-version" in query else None,
            http_client=self.http,
        )
        return OpenAIProvider(openai_client=client)

    def _named(self, name: str, key: str) -> Provider[Any]:
        options: dict[str, Any] = {"token" if name == "snowflake" else "api_key": key or None}
        if not PROVIDERS[name].extra or name == "bedrock-mantle":
            options["http_client"] = self.http
        if name.startswith("gateway/"):
            return gateway_provider(name.removeprefix("gateway/"), **options)
        return infer_provider_class(name)(**options)


def _stop_retries(client: Any) -> None:
    if isinstance(client, AsyncOpenAI):
        client.max_retries, client.timeout = 0, TIMEOUT
    elif isinstance(client, anthropic.AsyncAnthropic):
        # Anthropic wants long answers streamed, and its SDK sees to that only under its own timeout.
        client.max_retries, client.timeout = 0, anthropic.DEFAULT_TIMEOUT
    elif type(client).__module__ == "botocore.client":
        client.meta.events.register_first("needs-retry.bedrock-runtime", lambda **_: False)
