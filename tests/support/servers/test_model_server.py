"""The stand-in is only worth trusting if the real SDKs read it as scripted."""

import asyncio

import pytest
from anthropic import AsyncAnthropic
from openai import APITimeoutError, AsyncOpenAI, OpenAI
from pydantic_ai import Agent
from pydantic_ai.exceptions import ContentFilterError, ModelHTTPError
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support.servers.model_server import Call, Empty, Fail, Hang, ModelServer, Refuse, Say
from tests.support.waiting import wait_for

MODEL = "stand-in"


def double(number: int) -> int:
    return number * 2


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    with ModelServer() as server:
        yield server


@pytest.fixture(params=["chat", "responses", "anthropic", "anthropic-streamed"])
def ask(request, server):
    async def run():
        if request.param.startswith("anthropic"):
            client = AsyncAnthropic(base_url=server.anthropic_url, api_key="key", max_retries=0)
            model = AnthropicModel(MODEL, provider=AnthropicProvider(anthropic_client=client))
        else:
            client = AsyncOpenAI(base_url=server.openai_url, api_key="key", max_retries=0)
            model_class = OpenAIChatModel if request.param == "chat" else OpenAIResponsesModel
            model = model_class(MODEL, provider=OpenAIProvider(openai_client=client))
        streamed = request.param == "anthropic-streamed"
        agent = Agent(model, instructions="Be brief.", tools=[double])
        async with client:
            result = await agent.run("Double 21.", model_settings={"max_tokens": 64_000 if streamed else 100})
        assert bool(server.requests[-1].body.get("stream")) == streamed
        return result

    return lambda: asyncio.run(run())


def test_an_agent_calls_a_tool_and_answers(server, ask):
    server.script(
        MODEL, Call("double", {"number": 21}), lambda request: Say(f"It is {request.tool_results[0]}.")
    )

    assert ask().output == "It is 42."
    first, second = server.calls(MODEL)
    assert (first.text, first.tools, first.tool_results) == ("Be brief.\nDouble 21.", ["double"], [])
    assert second.tool_results == ["42"]


def test_usage_reads_the_same_in_every_format(server, ask):
    tokens = {"input_tokens": 100, "output_tokens": 7, "cache_read_tokens": 30, "cache_write_tokens": 20}
    server.script(MODEL, Say("Done.", **tokens))

    usage = ask().usage
    assert {name: getattr(usage, name) for name in tokens} == tokens


def test_a_failure_carries_its_status_headers_and_message(server, ask):
    server.script(MODEL, Fail(429, headers={"Retry-After": "2"}, message="Slow down."))

    with pytest.raises(ModelHTTPError, match="Slow down") as caught:
        ask()
    assert (caught.value.status_code, caught.value.retry_after) == (429, 2)


def test_a_refusal_carries_its_reason(server, ask):
    server.script(MODEL, Refuse("Not today."))

    with pytest.raises(ContentFilterError, match="Not today"):
        ask()


def test_an_empty_answer_has_no_parts(server, ask):
    server.script(MODEL, Empty(), Say())

    assert ask().all_messages()[1].parts == []


def test_a_hung_request_is_marked_once_its_client_leaves(server):
    server.script(MODEL, Hang())

    with (
        OpenAI(base_url=server.openai_url, api_key="key", max_retries=0) as client,
        pytest.raises(APITimeoutError),
    ):
        client.responses.create(model=MODEL, input="Hello.", timeout=0.2)

    wait_for(lambda: [request.abandoned for request in server.requests] == [True])
