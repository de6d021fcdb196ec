"""The service tier that a provider says it served, which need not be the one that was asked for."""

from pydantic_ai.messages import ModelResponse

_GOOGLE_CLOUD = {"ON_DEMAND": "standard", "ON_DEMAND_FLEX": "flex", "ON_DEMAND_PRIORITY": "priority"}


def served(response: ModelResponse) -> dict[str, str]:
    """In the price table's words."""
    details = response.provider_details or {}
    tier = details.get("service_tier") or _GOOGLE_CLOUD.get(details.get("traffic_type", ""))
    # pydantic-ai notes Anthropic's speed only where it was fast.
    return {"speed": details.get("speed", "standard")} | ({"service_tier": tier} if tier else {})
