"""A broken reply is neither acted on nor delivered, and a good one is delivered whole."""

import pytest

from tasks_app.targets.agent.loop import reply_text
from tests.support.servers.model_server import Call, Say

JSON_CALL = '{"name": "divide", "arguments": {"a": 1, "b": 4}}'
HERMES_CALL = f"<tool_call>\n{JSON_CALL}\n</tool_call>"


@pytest.mark.parametrize(("stopped", "cause"), [("cut", "Raise max_output_tokens"), ("filtered", "refused")])
def test_the_call_of_a_broken_reply_is_never_made(assistant, model, tmp_path, stopped, cause):
    assistant.profile(tools=["append_line"])
    arguments = {"path": str(tmp_path / "log"), "day": "2026-06-01"}
    assistant.server.script(model, Call("append_line", arguments, stopped=stopped))
    run = assistant.run()

    assert run["status"] == "failed" and cause in run["error"]
    assert not (tmp_path / "log").exists()
    # Nor is it stored as a call, which a run that resumes would make.
    assert ("assistant", "append_line") not in assistant.transcript(run)
    assert assistant.steps(run)[0]["output"]["tool_calls"][0]["name"] == "append_line"


@pytest.mark.parametrize(
    ("broken", "told"),
    [(Call("divide", {"a": 1, "b": 4}, stopped="cut"), "ran out of tokens"), (Say(HERMES_CALL), "as text")],
)
def test_a_model_that_is_told_may_do_better_each_time(assistant, broken, told):
    assistant.profile(tools=["divide"])
    run = assistant.run(broken, broken, Call("divide", {"a": 1, "b": 2}), broken, Say("A half."))
    assert run["output"] == "A half." and told in assistant.server.requests[1].text
    assert assistant.server.requests[-1].tool_results == ["0.5"]


def test_a_model_that_keeps_writing_its_call_as_text_fails_with_advice(assistant):
    assistant.profile(tools=["divide"])
    run = assistant.run(Say(HERMES_CALL))
    assert (run["status"], run["output"]) == ("failed", None) and "turn on tool calling" in run["error"]
    assert [step["name"] for step in assistant.steps(run)] == ["tiny"] * 3


@pytest.mark.parametrize(
    "text",
    [
        HERMES_CALL,
        f"Let me work that out.\n\n{HERMES_CALL}",
        f"I will divide: {HERMES_CALL}",
        f"{HERMES_CALL}\nI am waiting for the result.",
        '<tool_call>{"name": "made_up", "argu',
        "<tool_call>\n<function=divide>\n<parameter=a>\n1\n</parameter>\n</function>\n</tool_call>",
        f"[TOOL_CALLS] [{JSON_CALL}]",
        'One moment.[TOOL_CALLS]divide[ARGS]{"a": 1}',
        '<|python_tag|>{"name": "divide", "parameters": {"a": 1}}',
        '<function=divide>{"a": 1}</function>',
        "[divide(a=1, b=4)]",
        JSON_CALL,
        f"[{JSON_CALL}]",
        f"```json\n{JSON_CALL}\n```",
        f"I will call the tool.\n{JSON_CALL}",
        '{"type": "function", "name": "divide", "parameters": {}}',
    ],
)
def test_the_common_templates_of_a_call_are_known(text):
    assert reply_text.is_tool_call(text, {"divide"})


GOOD_REPORTS = [
    f"The log holds this call:\n\n```\n{HERMES_CALL}\n```",
    f"The log holds this call:\n\n{HERMES_CALL}\n\nIt should have been parsed.",
    f"The server printed <tool_call>{JSON_CALL}</tool_call>",
    f"It printed:\n> <tool_call>{JSON_CALL}</tool_call>",
    f"`{JSON_CALL}` was sent twice.",
    "<tool_call> tags are what Qwen writes, and Mistral writes [TOOL_CALLS]",
    '{"name": "Ada", "arguments": ["for", "against"]}',
    "divide() failed twice (see the log)",
    "The parser now drops all before </think> and keeps the rest.",
    "Two fixes. </think> is now stripped.",
    "Replies end in `</think>`.\n\nThat is the bug.",
    'The reply was "Done.</think>Hello" each time.',
    "The reply was:\n```\nHmm.\n</think>\nHello\n```\nThat is the bug.",
    "Qwen wraps its reasoning in <think> and </think>, as in <think>Hmm.</think> here.",
    "An open <think> tag is never closed.",
]


def test_a_report_that_speaks_of_calls_or_reasoning_is_delivered_whole(assistant):
    assistant.profile(tools=["divide"])
    assert [assistant.run(Say(report))["output"] for report in GOOD_REPORTS] == GOOD_REPORTS


def test_reasoning_is_left_out(assistant):
    for reasoning in ("They want news.\n</think>\n\n", "They want news.</think>", "<think>Hmm</think>\n"):
        run = assistant.run(Say(f"{reasoning}No news.\n</think>"))
        assert run["output"] == assistant.transcript(run)[-1][1] == "No news.\n</think>"
    assert "ran out of tokens" in assistant.run(Say("<think>They want", stopped="cut"))["error"]
    assert "as text" in assistant.run(Say(f"I should call it.\n</think>\n{HERMES_CALL}"))["error"]


@pytest.mark.parametrize("piece", ["`", '"', "```", "<think>", ". <tool_call> ", "\n{", "[", "a(", " ", "a"])
def test_a_reply_of_a_megabyte_of_openings_is_a_report(piece):
    text = "A " + piece * (2**20 // len(piece)) + "."
    assert reply_text.without_reasoning(text) == text and not reply_text.is_tool_call(text, {"divide"})


def test_what_is_said_beside_nothing_to_report_is_kept_and_not_delivered(assistant, model):
    assistant.server.script(model, Call("nothing_to_report", text="The page has not changed."))
    run = assistant.run()
    assert (run["outcome"], run["output"]) == ("nothing", None)
    assert ("assistant", "The page has not changed.") in assistant.transcript(run)
