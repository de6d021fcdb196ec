"""What each provider sends when it fails, read through its real SDK."""

import pytest

from tasks_app.models import Usage
from tests.support.servers.model_server import (
    Call,
    Fail,
    OutOfCredit,
    Overflow,
    Overloaded,
    RateLimit,
    Refuse,
    Say,
)

PRICES = {"input_price": 1, "output_price": 10}
OPENAI_PROTOCOLS = ["chat", "responses", "azure", "openrouter"]


def verdict(failure):
    names = ("may_pass", "is_rate_limit", "is_overflow", "may_be_billed")
    return {name for name in names if getattr(failure, name)}


def test_each_kind_of_error_is_told_apart_and_sent_once(call, provider, model_server):
    kinds = [
        (RateLimit(7), {"may_pass", "is_rate_limit"}),
        (Overloaded(), {"may_pass", "is_rate_limit"}),
        (OutOfCredit(), set()),
        (Overflow(), {"is_overflow"}),
        (Fail(500), {"may_pass"}),
        (Fail(400), set()),
    ]
    failures = [call(provider, reply) for reply, _ in kinds]

    assert [verdict(failure) for failure in failures] == [expected for _, expected in kinds]
    assert len(model_server.requests) == len(kinds)
    assert failures[0].retry_after == (0 if "bedrock" in provider else 7)
    assert str(failures[2]).startswith("The credit or quota is used up.")
    assert str(failures[-1]) == "The provider answered 400: The provider failed."


@pytest.mark.parametrize("provider", [*OPENAI_PROTOCOLS, "anthropic"])
def test_an_error_inside_a_200_is_the_error_that_it_is(call, provider):
    kinds = [
        (RateLimit(7, inside_200=True), {"may_pass", "is_rate_limit"}),
        (Overloaded(inside_200=True), {"may_pass", "is_rate_limit"}),
        (OutOfCredit(inside_200=True), set()),
        (Overflow(inside_200=True), {"is_overflow"}),
        (Fail(500, inside_200=True), {"may_pass", "may_be_billed"}),
    ]
    failures = [call(provider, reply, 100) for reply, _ in kinds]

    assert [verdict(failure) for failure in failures] == [expected for _, expected in kinds]
    assert failures[0].retry_after == 7


def test_an_overload_in_the_middle_of_a_stream_may_be_billed(call, model_server):
    failure = call("anthropic", Overloaded(inside_200=True), 64_000)
    assert model_server.requests[0].body["stream"]
    assert verdict(failure) == {"may_pass", "is_rate_limit", "may_be_billed"}


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        (400, "the request exceeds the available context size, try increasing it", {"is_overflow"}),
        (400, "input length and `max_tokens` exceed context limit: 178959 + 64000 > 200000", {"is_overflow"}),
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000", {"is_overflow"}),
        (429, "Your prepayment credits are depleted.", set()),
        (503, "This model is currently experiencing high demand.", {"may_pass", "is_rate_limit"}),
    ],
)
def test_an_error_that_only_its_words_explain(call, status, message, expected):
    assert verdict(call("chat", Fail(status, message=message))) == expected


@pytest.mark.parametrize("provider", ["responses", "google", "bedrock"])
def test_a_key_is_masked_even_where_the_error_is_cut(call, provider):
    failure = call(provider, Fail(400, message="x" * 490 + "key-for-the-stand-in" + "x" * 20))
    assert "***" in str(failure) and "key-for" not in str(failure)


@pytest.mark.parametrize("provider", [*OPENAI_PROTOCOLS, "google", "bedrock", "bedrock-streamed"])
def test_half_an_answer_is_paid_for_and_asked_for_again(assistant, use, provider):
    assistant.profile(**PRICES)
    use(provider, Say("The first ha", stopped="error", input_tokens=1000, output_tokens=100), Say("Whole."))

    run = assistant.run()

    assert (run["status"], run["output"]) == ("succeeded", "Whole.")
    assert assistant.steps(run)[0]["error"] and "The first ha" not in str(assistant.transcript(run))
    assert (Usage.objects.count(), run["usage"]["cost_usd"]) == (2, 0.00206)


@pytest.mark.parametrize("provider", ["google", "bedrock", "azure", "openrouter"])
def test_cut_and_refused_replies_are_known_as_such(call, provider):
    replies = [Call("pay", stopped="cut"), Call("pay", stopped="filtered"), Refuse()]
    reasons = [call(provider, reply).finish_reason for reply in replies]
    assert reasons == ["length", "content_filter", "content_filter"]


@pytest.mark.parametrize("provider", ["chat", "openrouter"])
def test_a_whole_answer_without_a_finish_reason_is_the_report(assistant, use, provider):
    use(provider, Say("Whole.", stopped="unsaid"))
    assert assistant.run()["output"] == "Whole."


@pytest.mark.parametrize("provider", [*OPENAI_PROTOCOLS, "google"])
def test_reasoning_that_is_counted_apart_is_charged(assistant, use, provider):
    assistant.profile(**PRICES)
    use(provider, Say(input_tokens=100, output_tokens=10, reasoning_tokens=5000))
    assert assistant.run()["usage"]["cost_usd"] == 0.0502


@pytest.mark.parametrize(
    ("odd", "tokens"),
    [
        ({"total_tokens": 5110, "completion_tokens_details": None}, (100, 5010)),
        ({"total_tokens": None, "completion_tokens_details": {"reasoning_tokens": 50}}, (100, 60)),
        ({"completion_tokens": None}, (100, 10)),
        ({"prompt_tokens": "100", "total_tokens": 0}, (100, 10)),
        ({"completion_tokens": -5, "total_tokens": 95}, (100, 0)),
        ({"total_tokens": 1010, "cache_read_input_tokens": 900}, (100, 10)),
        ({"prompt_tokens_details": {"cached_tokens": 900}}, (1000, 10)),
    ],
)
def test_odd_usage_loses_neither_the_answer_nor_its_cost(assistant, odd, tokens):
    assistant.profile(model="gpt-4o")
    assistant.server.script("gpt-4o", Say("Fine.", input_tokens=100, output_tokens=10, odd_usage=odd))

    run = assistant.run()

    assert run["output"] == "Fine." and run["usage"]["cost_usd"] > 0
    assert (run["usage"]["input_tokens"], run["usage"]["output_tokens"]) == tokens
