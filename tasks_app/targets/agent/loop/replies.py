"""Judges a model's replies, so that a broken one is neither acted on nor delivered.

`make_safe` runs once, before a reply is stored: every call of a stored reply may be made. All else here
reads only the stored conversation, so a run that resumes comes to the same verdict.
"""

import asyncio
import json
from collections.abc import Collection, Sequence
from typing import Any

from pydantic_ai.messages import (
    FinishReason,
    ModelMessage,
    ModelResponse,
    RetryFeedbackPart,
    RetryInfo,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)

from horus.core.text import clean_json
from tasks_app.lifecycle.work import Result
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import reply_text
from tasks_app.targets.agent.loop.history import History
from tasks_app.targets.agent.output_schema import checks
from tasks_app.targets.agent.tools import outcomes

# How many replies in a row may be unusable. The model is told of each but the last.
MAX_MISFITS = 3

_BROKEN = ("length", "content_filter", "error")
# What Responses and some compatible servers send, and pydantic-ai leaves without a meaning.
_OTHER_FINISH_REASONS: dict[str, FinishReason] = {
    "incomplete": "length",
    "max_tokens": "length",
    "model_length": "length",
    "guardrail_intervened": "content_filter",
}
_CALLS_DROPPED = "calls_dropped"


def make_safe(response: ModelResponse) -> None:
    """Take out leaked reasoning, and the calls of a reply that did not end well. The trace keeps both."""
    sent_reason = (response.provider_details or {}).get("finish_reason", "")
    response.finish_reason = response.finish_reason or _OTHER_FINISH_REASONS.get(sent_reason)
    text = response.text or ""
    if (answer := reply_text.without_reasoning(text)) != text:
        others = [part for part in response.parts if not isinstance(part, TextPart)]
        response.parts = [TextPart(answer), *others] if answer else others
    if response.tool_calls and response.finish_reason in _BROKEN:
        # Even a call whose arguments parse may lack some: servers close the JSON of a call that was cut.
        names = ", ".join(call.tool_name for call in response.tool_calls)
        response.parts = [TextPart(f"{answer}\n\n[The reply broke off. Not called: {names}]".lstrip())]
        response.metadata = {**(response.metadata or {}), _CALLS_DROPPED: True}


def answer_in(response: ModelResponse) -> str:
    """The text of a reply without calls. A refusal, an error or an empty reply ends the run."""
    text = response.text or ""
    if response.finish_reason == "content_filter":
        reason = (response.provider_details or {}).get("refusal") or text or "it gave no reason."
        raise EndTurn.failure(f"The provider refused: {reason}")
    if response.finish_reason == "error":
        raise EndTurn.failure("The provider broke off its reply with an error.")
    if not text.strip():
        hint = " It ran out of tokens: raise max_output_tokens." * (response.finish_reason == "length")
        raise EndTurn.failure(f"The model's answer was empty.{hint}")
    return text


async def conclude(
    response: ModelResponse, history: History, tools: Collection[str], schema: dict[str, Any] | None
) -> Result | None:
    """The result that a reply without calls amounts to, or None if the model was told to try again."""
    text, is_cut = answer_in(response), response.finish_reason == "length"
    if (response.metadata or {}).get(_CALLS_DROPPED):
        cause = "The model ran out of tokens in a tool call, which was not made. Raise max_output_tokens."
        advice = "Your reply ran out of tokens, so none of its calls was made. Make fewer or shorter calls."
    elif reply_text.is_tool_call(text, tools, is_cut=is_cut):
        cause = (
            "The model wrote a tool call as text, which Horus does not run. Choose a model that supports "
            "tools, or turn on tool calling in its server (llama.cpp: --jinja; vLLM: --tool-call-parser)."
        )
        advice = (
            "You wrote a tool call as text, so it was not made. Use the tool-calling interface, or answer "
            "in words. To quote a call in your answer, explain it and put it in backticks."
        )
    elif schema is None:
        return outcomes.report(text + "\n\n[cut: the model ran out of tokens]" * is_cut)
    else:
        value, fault = await asyncio.to_thread(_parse, text, schema)
        if fault is None:
            return outcomes.report(value)
        cause = f"The result does not fit its schema. {fault}"
        advice = f"{fault} Call {outcomes.FINAL_RESULT} with a result that fits."

    if _misfits(history.messages) + 1 >= MAX_MISFITS:
        raise EndTurn.failure(cause)
    history.add(RetryFeedbackPart(advice, retry=RetryInfo("model_retry")))
    return None


def check_final_results(history: History) -> None:
    """Before a model call: end the run if `final_result` has turned down one result too many."""
    last = history.messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart) and _misfits(history.messages) >= MAX_MISFITS:
        raise EndTurn.failure(str(last.content))


def _parse(text: str, schema: dict[str, Any]) -> tuple[Any, str | None]:
    try:
        value = clean_json(json.loads(text))
        return value, checks.fault(schema, value)
    except (ValueError, RecursionError):
        return None, "It is not JSON."


def _misfits(messages: Sequence[ModelMessage]) -> int:
    """How many replies were turned down since the prompt, or since the last call of another tool."""
    count = 0
    for part in (part for message in reversed(messages) for part in reversed(message.parts)):
        match part:
            case RetryFeedbackPart() | ToolReturnPart(tool_name=outcomes.FINAL_RESULT, outcome="failed"):
                count += 1
            case UserPromptPart() | ToolReturnPart():
                break
    return count
