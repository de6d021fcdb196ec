"""Reaching each provider, through its real SDK."""

import asyncio
import subprocess
import sys
import tomllib
from functools import partial
from typing import get_args

import httpx2
import pytest
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import OpenAIChatCompatibleProvider, known_model_names
from pydantic_ai.providers import infer_provider_class

from horus.core.errors import ValidationError
from horus.environment import CHECKOUT
from tasks_app.model_calls.providers.clients import Providers
from tasks_app.spending import prices, provider_catalog
from tasks_app.spending.endpoints import Endpoint
from tests.support.servers.model_server import Call, Fail, Hang, RateLimit, Say
from tests.support.waiting import wait_for

WITHOUT_AN_EXTRA = [name for name, provider in provider_catalog.PROVIDERS.items() if not provider.extra]


@pytest.mark.parametrize(
    ("provider", "header", "cost"),
    [
        ("google", "x-goog-api-key", 0.00171),
        ("azure", "api-key", 0.006),
        ("openrouter", "Authorization", 0.006),
        ("bedrock", "X-Amz-Security-Token", 0.00176),
        ("bedrock-streamed", "X-Amz-Security-Token", 0.00228),
    ],
)
def test_a_run_waits_out_a_rate_limit_calls_a_tool_and_is_priced(assistant, use, provider, header, cost):
    assistant.profile(instructions="Be terse.", tools=["fetch_url"])
    tokens = {"input_tokens": 1000, "output_tokens": 100, "cache_read_tokens": 400}
    use(provider, RateLimit(0), Call("fetch_url", {"url": "nonsense"}, **tokens), Say("Calm.", **tokens))

    run = assistant.run()

    assert (run["status"], run["output"]) == ("succeeded", "Calm."), run["error"]
    assert run["usage"] == {name: 2 * n for name, n in tokens.items()} | {
        "cache_write_tokens": 0,
        "cost_usd": cost,
    }
    refused, _, last = assistant.server.requests
    assert "429" in assistant.steps(run)[0]["error"]
    assert "fetch_url" in refused.tools and refused.headers[header].endswith("key-for-the-stand-in")
    assert "Be terse." in last.text and "must start with http" in last.tool_results[0]
    assert (last.url.name == "converse-stream") == (provider == "bedrock-streamed")


@pytest.mark.parametrize("name", WITHOUT_AN_EXTRA)
def test_every_provider_gets_its_own_key_and_none_of_openais_headers(call, model_server, monkeypatch, name):
    send, here = httpx2.AsyncClient.send, httpx2.URL(model_server.url)

    def send_to_the_stand_in(client, request, **options):
        endings = ("/chat/completions", "/responses", "/messages")
        request.url = here.join("/v1" + next(filter(request.url.path.endswith, endings)))
        if name == "openrouter":
            request.url = here.join("/api" + request.url.path)
        return send(client, request, **options)

    monkeypatch.setattr(httpx2.AsyncClient, "send", send_to_the_stand_in)
    monkeypatch.setenv(provider_catalog.PROVIDERS[name].keys[0], "its-own-key")
    for variable in ("OLLAMA_BASE_URL", "VLLM_BASE_URL", "PYDANTIC_AI_GATEWAY_BASE_URL", "OTARI_BASE_URL"):
        monkeypatch.setenv(variable, model_server.openai_url)
    for variable in ("SNOWFLAKE_ACCOUNT", "CLOUDFLARE_ACCOUNT_ID"):
        monkeypatch.setenv(variable, "account")
    monkeypatch.setenv("OPENAI_ORG_ID", "for-openai-alone")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: for-openai-alone")

    failure = call(f"{name}:maker/tiny", Fail(500), 100)

    assert "answered 500" in str(failure)
    (request,) = model_server.requests
    assert "its-own-key" in str(request.headers) and request.output_limit == 100
    assert ("for-openai-alone" in str(request.headers)) == name.startswith("openai")


def test_bedrocks_blocking_sdk_leaves_the_loop_free(on_loopback, model_server):
    endpoint = Endpoint("bedrock:tiny")
    model_server.script("tiny", Hang())

    async def call_twice_at_once():
        providers, messages = Providers(), [ModelRequest.user_text_prompt("Hello.")]
        request = partial(providers.request, endpoint, "", messages, [], None)
        calls = [asyncio.create_task(request()) for _ in range(2)]
        await asyncio.to_thread(wait_for, lambda: len(model_server.requests) == 2)
        for each in calls:
            each.cancel()
        await asyncio.wait(calls)
        await providers.close()
        return [each.cancelled() for each in calls]

    assert asyncio.run(call_twice_at_once()) == [True, True]


def test_the_catalog_agrees_with_pydantic_ai():
    theirs = {model.partition(":")[0] for model in known_model_names()}
    theirs |= set(get_args(OpenAIChatCompatibleProvider.__value__))
    conversational = {name for name in theirs if not name.endswith("-decisions")} - {"test", "typesafe"}
    assert conversational <= {*provider_catalog.PROVIDERS, *provider_catalog.UNSUITABLE}
    for name in set(WITHOUT_AN_EXTRA) - {"xai", "gateway/openai", "gateway/anthropic"}:
        assert infer_provider_class(name).credential_env_vars in ((), provider_catalog.PROVIDERS[name].keys)

    extras = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert (
        {provider.extra for provider in provider_catalog.PROVIDERS.values()} - {""}
        == set(provider_catalog.EXTRAS)
        <= set(extras)
    )


def test_a_missing_extra_is_named_when_saving_and_when_running(assistant, use, monkeypatch):
    use("google", Say())
    monkeypatch.setitem(provider_catalog.EXTRAS, "google", "not_installed.genai")

    assert "pip install 'horus-scheduler[google]'" in assistant.run()["error"]
    with pytest.raises(ValidationError, match=r"horus-scheduler\[google\]"):
        assistant.profile(model="google:other")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("gemini:flash", "The providers are .* google,"),
        ("google:", "Write PROVIDER:NAME"),
        ("litellm:x", "base URL"),
    ],
)
def test_a_wrong_provider_is_refused_with_advice(assistant, model, cause):
    with pytest.raises(ValidationError, match=cause):
        assistant.profile(model=model, base_url="")


def test_checking_a_profile_imports_no_sdk():
    code = (
        "import sys, django; django.setup();"
        "from tasks_app.targets.agent import profiles;"
        "from tasks_app.spending import provider_catalog;"
        "from tasks_app.model_calls.providers import model_settings;"
        "assert not provider_catalog.fault_in('google:x') and not provider_catalog.fault_in('bedrock:x');"
        "assert not sys.modules.keys() & {'pydantic_ai', 'openai', 'boto3', 'google.genai'}"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=CHECKOUT)


def test_a_provider_that_lacks_a_setting_names_it(assistant, use, monkeypatch):
    use("azure", Say())
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    assert "AZURE_OPENAI_ENDPOINT" in assistant.run()["error"]


def test_a_missing_key_says_where_to_put_it_and_to_restart(assistant, use, monkeypatch, tmp_path):
    use("google", Say())
    monkeypatch.delenv("GOOGLE_API_KEY")
    monkeypatch.setenv("HORUS_ENV_FILE", str(tmp_path / "horus.env"))

    error = assistant.run()["error"]
    assert "GOOGLE_API_KEY is not set" in error and f"{tmp_path}/horus.env" in error and "restart" in error

    monkeypatch.setenv("GEMINI_API_KEY", "under-its-other-name")
    assert assistant.run()["status"] == "succeeded"


@pytest.mark.parametrize("ending", ["", "/chat/completions"])
def test_a_base_url_keeps_its_query(assistant, monkeypatch, ending):
    monkeypatch.setenv("AZURE_KEY", "key-for-azure")
    url = f"{assistant.server.url}/openai/deployments/tiny{ending}?api-version=2024-10-21"
    assistant.profile(base_url=url, api_key_env="AZURE_KEY")

    assert assistant.run()["status"] == "succeeded"
    (request,) = assistant.server.requests
    assert (request.url.query_string, request.headers["api-key"]) == (
        "api-version=2024-10-21",
        "key-for-azure",
    )


def test_a_server_that_wants_max_completion_tokens_is_refused_only_once(assistant):
    message = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    )
    assistant.profile(max_output_tokens=700)
    assistant.script(lambda request: Fail(400, message=message) if "max_tokens" in request.body else Say())

    assert [assistant.run()["status"] for _ in range(2)] == ["succeeded"] * 2
    assert [request.body.get("max_completion_tokens") for request in assistant.server.requests] == [
        None,
        700,
        700,
    ]


def test_a_long_answer_from_anthropic_is_streamed(assistant, use):
    assistant.profile(max_output_tokens=64_000)
    use("anthropic", Say("Long."))

    assert assistant.run()["output"] == "Long."
    (request,) = assistant.server.requests
    assert (request.output_limit, request.body["stream"]) == (64_000, True)


@pytest.mark.parametrize("provider", ["responses", "anthropic"])
def test_a_choice_at_the_root_of_an_output_schema_is_accepted(assistant, use, provider):
    assistant.edit(
        output_schema={"type": "object", "oneOf": [{"required": ["price"]}, {"required": ["why"]}]}
    )
    use(provider, Call("final_result", {"result": {}}), Call("final_result", {"result": {"price": 3}}))
    assert assistant.run()["output"] == {"price": 3}


@pytest.mark.parametrize(
    ("model", "is_priced"),
    [
        ("gateway/openai:gpt-4o", True),
        ("openai-chat:gpt-4o", True),
        ("azure-responses:gpt-4o", True),
        ("google-cloud:gemini-3.8-flash", True),
        ("xai:grok-4", True),
        ("azure:my-deployment", False),
        ("ollama:gpt-oss-120b", False),
        ("vllm:gpt-4o", False),
    ],
)
def test_a_price_is_known_only_where_the_provider_sells_the_model(model, is_priced):
    assert prices.is_priced(Endpoint(model)) == is_priced
