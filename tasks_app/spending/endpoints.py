"""The models that an agent may call: its own, then its fallbacks."""

from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from typing import Any, Literal

from tasks_app.models import Agent
from tasks_app.spending.provider_catalog import PROVIDERS

PRICES = ("input_price", "output_price", "cache_read_price", "cache_write_price")


@dataclass(frozen=True)
class Endpoint:
    model: str
    base_url: str = ""
    api_key_env: str = ""
    input_price: Decimal | None = None
    output_price: Decimal | None = None
    cache_read_price: Decimal | None = None
    cache_write_price: Decimal | None = None
    model_settings: dict[str, Any] = field(default_factory=dict, hash=False)
    api_key_secret: str = ""

    @property
    def provider(self) -> str | None:
        return None if self.base_url else self.model.partition(":")[0]

    @property
    def name(self) -> str:
        """What its server calls it."""
        return self.model if self.base_url else self.model.partition(":")[2]

    @property
    def key_variable(self) -> str:
        """A server of the operator's choosing never gets a provider's key unless it is named."""
        provider = None if self.api_key_secret else PROVIDERS.get(self.provider or "")
        return self.api_key_env or (provider.key_variable if provider else "")

    @property
    def protocol(self) -> Literal["openai", "anthropic"] | None:
        """Whose SDK reaches it. None for a provider with an SDK of its own."""
        if (known := PROVIDERS.get(self.provider or "")) and known.extra:
            return None
        return "anthropic" if (self.provider or "").endswith("anthropic") else "openai"

    @property
    def has_own_prices(self) -> bool:
        return self.input_price is not None and self.output_price is not None


def endpoints_of(agent: Agent) -> list[Endpoint]:
    own = Endpoint(**{each.name: getattr(agent, each.name) for each in fields(Endpoint)})
    fallbacks = (
        fallback | {name: Decimal(str(fallback[name])) for name in PRICES if name in fallback}
        for fallback in agent.fallbacks
    )
    return [own, *(_with_secret_of(own, Endpoint(**fallback)) for fallback in fallbacks)]


def _with_secret_of(own: Endpoint, fallback: Endpoint) -> Endpoint:
    """Another model in the same place is on the tenant's key too, unless it names a key."""
    is_elsewhere = (fallback.provider, fallback.base_url) != (own.provider, own.base_url)
    if is_elsewhere or fallback.api_key_env or fallback.api_key_secret:
        return fallback
    return replace(fallback, api_key_secret=own.api_key_secret)


def why_not_meterable(endpoint: Endpoint) -> str | None:
    if endpoint.protocol:
        return None
    return (
        f"The meter speaks OpenAI's and Anthropic's protocols, and {endpoint.model} uses another. "
        "Give the agent the provider's OpenAI-compatible address as its base URL."
    )
