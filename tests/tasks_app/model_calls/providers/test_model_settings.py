import pytest
from pydantic_ai.settings import ModelSettings

from horus.core.errors import ValidationError
from tasks_app.model_calls.providers.model_settings import COMMON, check_model_settings
from tasks_app.models import Agent
from tests.support.servers.model_server import Fail, Say


def test_settings_reach_the_provider_and_a_fallback_has_its_own(assistant, use):
    use("chat", Fail(400), temperature=0.2, openai_reasoning_effort="low", extra_body={"min_p": 0.1})
    spare = {"model": "spare", "base_url": assistant.server.openai_url, "model_settings": {"seed": 7}}
    Agent.objects.update(fallbacks=[spare])

    assert assistant.run()["status"] == "succeeded"
    names = ("temperature", "reasoning_effort", "min_p", "seed")
    sent = [[request.body.get(name) for name in names] for request in assistant.server.requests]
    assert sent == [[0.2, "low", 0.1, None], [None, None, None, 7]]


@pytest.mark.parametrize(("settings", "effort"), [({"thinking": "low"}, "low"), ({}, None)])
def test_a_server_at_a_base_url_is_sent_the_reasoning_effort(call, model_server, settings, effort):
    call("chat", Say(), temperature=0.2, **settings)
    (request,) = model_server.requests
    assert (request.body.get("reasoning_effort"), request.body["temperature"]) == (effort, 0.2)


def test_a_service_tier_is_sent_and_priced(assistant, use):
    use("responses", Say(input_tokens=1000, output_tokens=100), service_tier="priority")

    assert assistant.run()["usage"]["cost_usd"] == 0.00595
    assert assistant.server.requests[0].body["service_tier"] == "priority"


def test_thinking_never_raises_the_limit_on_output(call, provider, model_server):
    call(provider, Say(), 2000, thinking="high")
    assert [request.output_limit for request in model_server.requests] == [2000]


def test_stored_settings_that_would_lift_the_limit_are_never_sent(assistant, use):
    use("chat", Say(), extra_body={"max_tokens": 100_000})
    assert "max_output_tokens" in assistant.run()["error"]
    assert not assistant.server.requests


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([], "Give a JSON object"),
        ({"temprature": 1}, "no setting named temprature"),
        ({"temperature": "1"}, "temperature must be a number"),
        ({"temperature": float("nan")}, "NaN"),
        ({"thinking": "hard"}, "one of minimal"),
        ({"thinking": []}, "one of minimal"),
        ({"reasoning_effort": "low"}, "Write thinking"),
        ({"stop_sequences": "END"}, "a list of strings"),
        ({"extra_body": "x"}, "must be an object"),
        ({"extra_body": {"x": "y" * 20_000}}, "longer than 20,000"),
        ({"max_tokens": 1}, "max_output_tokens"),
        ({"extra_body": {"max_completion_tokens": None}}, "max_output_tokens"),
        ({"extra_body": {"options": {"num_predict": -1}}}, "max_output_tokens"),
        (
            {"bedrock_additional_model_requests_fields": {"inferenceConfig": {"maxTokens": 9}}},
            "max_output_tokens",
        ),
        ({"extra_body": {"n": 8}}, "pay for several"),
        ({"extra_body": {"model": "dearer"}}, "Horus decides"),
        ({"max_retries": 5}, "Horus decides"),
        ({"extra_headers": {"Authorization": "Bearer x"}}, "api_key_env"),
    ],
)
def test_wrong_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        check_model_settings(settings)


def test_a_share_of_the_limit_may_be_set_aside_for_reasoning(call, model_server):
    call("openrouter", Say(), 4000, openrouter_reasoning={"max_tokens": 2000})
    (request,) = model_server.requests
    assert (request.output_limit, request.body["reasoning"]) == (4000, {"max_tokens": 2000})


def test_pydantic_ai_knows_every_common_setting():
    assert COMMON.keys() <= ModelSettings.__annotations__.keys()
