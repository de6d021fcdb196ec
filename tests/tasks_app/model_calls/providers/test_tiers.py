from decimal import Decimal

import pytest
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from tasks_app.model_calls.providers import tiers
from tasks_app.spending import prices
from tasks_app.spending.endpoints import Endpoint
from tests.support.servers.model_server import Say

# gpt-5 charges $10 for a million of these, half of that as flex, and double as priority.
THOUSAND = {"input_tokens": 0, "output_tokens": 1000}


@pytest.mark.parametrize("protocol", ["openai", "openai-chat"])
@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [
        ("flex", "flex", 0.005),
        ("priority", "default", 0.01),
        ("auto", "priority", 0.02),
        ("priority", "", 0.02),
        ("priority", "scale", 0.01),
    ],
)
def test_a_call_is_charged_by_the_tier_served_or_else_the_one_asked_for(
    assistant, on_loopback, protocol, asked, served, cost
):
    assistant.profile(model=f"{protocol}:gpt-5", base_url="", model_settings={"service_tier": asked})
    assistant.server.script("gpt-5", Say(service_tier=served, **THOUSAND))
    assert assistant.run()["usage"]["cost_usd"] == cost


@pytest.mark.filterwarnings("ignore:anthropic_speed")
def test_fast_mode_is_charged_only_where_it_was_served(call):
    endpoint = Endpoint("anthropic:claude-opus-4-8", model_settings={"anthropic_speed": "fast"})

    def cost(speed):
        response = call(
            endpoint.model, Say(odd_usage={"speed": speed}, **THOUSAND), **endpoint.model_settings
        )
        return prices.cost_of(endpoint, response.usage, tiers.served(response))

    assert (
        cost("fast") > cost("standard") == prices.cost_of(Endpoint(endpoint.model), RequestUsage(**THOUSAND))
    )


def test_google_cloud_names_its_tiers_otherwise():
    response = ModelResponse([], provider_details={"traffic_type": "ON_DEMAND_FLEX"})
    assert tiers.served(response)["service_tier"] == "flex"


def test_a_reservation_allows_for_a_denied_tier_and_for_writing_the_cache():
    def most(model, usage, **settings):
        return prices.most_for(Endpoint(model, model_settings=settings), RequestUsage(**usage))

    assert most("openai:gpt-5", THOUSAND, service_tier="flex") == Decimal("0.01")
    assert most("openai:gpt-5", THOUSAND, service_tier="priority") == Decimal("0.02")
    assert most("anthropic:claude-haiku-4-5", {"input_tokens": 1000}) == Decimal("0.00125")
