"""What a model call costs: by the profile's own prices, or else by the table of genai-prices."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

from genai_prices import calc_price
from pydantic_ai.usage import RequestUsage

from tasks_app.spending.endpoints import Endpoint

_MILLION = 1_000_000


def cost_of(endpoint: Endpoint, usage: RequestUsage) -> Decimal | None:
    """None where the price is unknown."""
    if endpoint.input_price is None or endpoint.output_price is None:
        if (seller := _seller(endpoint)) is None:
            return None
        return calc_price(usage, endpoint.name, provider_id=seller, price_context=_tier(endpoint)).total_price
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
    try:
        return str(calc_price(RequestUsage(), model, **provider).provider.id)
    except LookupError:
        return None
