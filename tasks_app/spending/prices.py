"""What a model call costs: by the profile's own prices, or else by the table of genai-prices."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tasks_app.models import Agent
from tasks_app.spending.endpoints import Endpoint, endpoints_of

# The web process and the commands ask what has a price, and must not wait for pydantic-ai or the table.
if TYPE_CHECKING:
    from pydantic_ai.usage import RequestUsage

_MILLION = 1_000_000
_STANDARD = {"service_tier": "default", "speed": "standard"}


def cost_of(
    endpoint: Endpoint, usage: "RequestUsage", served: Mapping[str, str] | None = None
) -> Decimal | None:
    """None where the price is unknown.

    `served` has the `service_tier` and the `speed` that the provider reported. They prevail over those asked.
    """
    if endpoint.input_price is None or endpoint.output_price is None:
        from genai_prices import calc_price

        if (seller := _seller(endpoint)) is None:
            return None
        tier = {**_tier(endpoint), **(served or {})}
        return calc_price(usage, endpoint.name, provider_id=seller, price_context=tier).total_price
    read, written = (
        endpoint.input_price if price is None else price
        for price in (endpoint.cache_read_price, endpoint.cache_write_price)
    )
    fresh = max(usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, 0)
    return (
        fresh * endpoint.input_price
        + usage.cache_read_tokens * read
        + usage.cache_write_tokens * written
        + usage.output_tokens * endpoint.output_price
    ) / _MILLION


def most_for(endpoint: Endpoint, usage: "RequestUsage") -> Decimal | None:
    """Its cost at worst: all the input may be written to the cache, and a cheaper tier may be denied."""
    written = type(usage)(
        input_tokens=usage.input_tokens,
        cache_write_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
    )
    tiers = (None, _STANDARD) if _tier(endpoint) else (None,)
    costs = [cost_of(endpoint, each, tier) for each in (usage, written) for tier in tiers]
    return max((cost for cost in costs if cost is not None), default=None)


def unpriced_models(agent: Agent) -> list[str]:
    """Its own and its fallbacks'."""
    return [endpoint.model for endpoint in endpoints_of(agent) if not is_priced(endpoint)]


def is_priced(endpoint: Endpoint) -> bool:
    return endpoint.has_own_prices or _seller(endpoint) is not None


def _tier(endpoint: Endpoint) -> dict[str, str]:
    """The settings that change a price. Priority service can cost double."""
    settings = endpoint.model_settings
    body = settings.get("extra_body", {})
    chosen = {
        "service_tier": body.get("service_tier")
        or settings.get("openai_service_tier")
        or settings.get("service_tier"),
        "speed": body.get("speed") or settings.get("anthropic_speed"),
    }
    return {name: value for name, value in chosen.items() if value}


@lru_cache(maxsize=1024)
def _seller(endpoint: Endpoint) -> str | None:
    """Whose price applies. An open model on an unknown server has none; a closed one is being proxied."""
    if endpoint.provider:
        provider = endpoint.provider.removeprefix("gateway/").removesuffix("-responses")
        return _lister(endpoint.name, provider_id=provider)
    if seller := _lister(endpoint.name, provider_api_url=endpoint.base_url):
        return seller
    if "oss" in endpoint.name:
        return None
    return _lister(endpoint.name, provider_id="openai") or _lister(endpoint.name, provider_id="anthropic")


def _lister(model: str, **provider: Any) -> str | None:
    from genai_prices import Usage, calc_price

    try:
        return str(calc_price(Usage(), model, **provider).provider.id)
    except LookupError:
        return None
