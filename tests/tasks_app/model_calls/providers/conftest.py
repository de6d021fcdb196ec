import asyncio
import os

import pytest
from pydantic_ai.messages import ModelRequest
from pydantic_ai.providers.openrouter import OpenRouterProvider

from tasks_app.model_calls.providers.clients import Providers, key_of
from tasks_app.model_calls.providers.failures import Failed
from tasks_app.models import Agent
from tasks_app.spending.endpoints import Endpoint

KEY = "key-for-the-stand-in"
MODELS = {
    "chat": "tiny",
    "responses": "openai:gpt-4o",
    "anthropic": "anthropic:claude-haiku-4-5",
    "google": "google:gemini-3.8-flash",
    "azure": "azure:gpt-4o",
    "openrouter": "openrouter:openai/gpt-4o",
    "bedrock": "bedrock:amazon.nova-pro-v1:0",
    "bedrock-streamed": "bedrock:global.anthropic.claude-haiku-4-5-20251001-v1:0",
}


@pytest.fixture
def on_loopback(model_server, monkeypatch, tmp_path):
    """Points each SDK at the stand-in, with credentials that keep it from looking for any others."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GEMINI_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    url = model_server.url
    keys = ("OPENAI", "ANTHROPIC", "GOOGLE", "AZURE_OPENAI", "OPENROUTER")
    variables = {f"{name}_API_KEY": KEY for name in keys} | {
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_BASE_URL": url,
        "GOOGLE_GEMINI_BASE_URL": url,
        "AZURE_OPENAI_ENDPOINT": url,
        "OPENAI_API_VERSION": "2024-10-21",
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "stand-in",
        "AWS_SECRET_ACCESS_KEY": "secret-for-the-stand-in",
        "AWS_SESSION_TOKEN": KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(OpenRouterProvider, "base_url", f"{url}/api/v1")


@pytest.fixture(params=MODELS)
def provider(request, on_loopback):
    return request.param


@pytest.fixture
def use(assistant, on_loopback):
    """Puts the agent on a provider, with the replies given."""

    def use(provider, *replies, **model_settings):
        model = MODELS[provider]
        if provider != "chat":
            assistant.profile(model=model, base_url="")
        Agent.objects.update(model_settings=model_settings)
        assistant.server.script(model.split(":", 1)[-1], *replies)

    return use


@pytest.fixture
def call(model_server, on_loopback):
    """Makes one call, with no run around it. Returns the response, or the failure."""
    providers = Providers()

    async def request(endpoint, max_tokens):
        try:
            messages = [ModelRequest.user_text_prompt("Hello.")]
            return await providers.request(endpoint, key_of(endpoint.key_variable), messages, [], max_tokens)
        except Failed as failure:
            return failure

    def call(provider, reply, max_tokens=None, **model_settings):
        base_url = model_server.openai_url if provider == "chat" else ""
        endpoint = Endpoint(MODELS.get(provider, provider), base_url, model_settings=model_settings)
        model_server.script(endpoint.name, reply)
        return runner.run(request(endpoint, max_tokens))

    with asyncio.Runner() as runner:
        yield call
        runner.run(providers.close())
