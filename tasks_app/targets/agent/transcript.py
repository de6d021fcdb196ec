"""A conversation as people read it.

`Conversation.messages` is in pydantic-ai's format, which may change. What leaves this module does not, and
it is read as plain JSON so that a web process never imports that library.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from horus.core.text import as_text, clean_json
from tasks_app.models import Run, RunStatus, Trigger

Role = Literal["user", "assistant", "tool", "error"]


@dataclass(frozen=True)
class Decision:
    question_id: str
    verdict: str
    by: str
    at: datetime
    reason: str | None


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    created_at: datetime | None
    tool: str | None = None
    arguments: Any = None
    decision: Decision | None = None


def messages_of(stored: Iterable[Mapping[str, Any]], runs: Sequence[Run]) -> list[Message]:
    """What the model was sent and said, with what only the runs know: unsent messages, and errors."""
    return _merged(_turns(_messages_with_decisions(stored)), runs)


def scheduled_messages_of(stored: Iterable[Mapping[str, Any]], runs: Sequence[Run]) -> list[Message]:
    """Without what the owner has followed it up with, which is theirs alone."""
    turns = _turns(_messages_with_decisions(stored))
    scheduled = [run for run in runs if run.task.trigger != Trigger.CHAT]
    # Only the first turn is certain to be the schedule's: a follow-up's stored text may have been masked.
    return _merged(turns if len(scheduled) == len(runs) else turns[:1], scheduled)


def _merged(turns: list[list[Message]], runs: Sequence[Run]) -> list[Message]:
    messages: list[Message] = []
    chatted = {run.task.message for run in runs if run.task.trigger == Trigger.CHAT}
    shown = None
    for run in runs:
        # By content, not by time: the worker's clock stamps messages, and the database's stamps runs.
        for _ in range(found := _turns_through(run, turns, chatted)):
            messages += turns.pop(0)
        if not found and shown and shown.task_id == run.task_id:
            # This attempt goes on with the turn of the one before, whose error is no longer its end.
            del messages[len(messages) - bool(shown.error) :]
        elif not found and run.task.trigger == Trigger.CHAT:
            messages.append(Message("user", run.task.message, run.task.created_at))
        if run.error:
            messages.append(Message("error", run.error, run.finished_at))
        shown = run
    return messages + [message for turn in turns for message in turn]


def open_question(runs: Iterable[Run]) -> Run | None:
    return next((run for run in runs if run.status == RunStatus.PAUSED and run.answer is None), None)


def decision_note(decision: Mapping[str, Any]) -> dict[str, Any]:
    """A message that no model is sent. It is about the first call before it that has no result."""
    return {"kind": "request", "parts": [], "metadata": {"decision": decision}}


def _messages_with_decisions(stored: Iterable[Mapping[str, Any]]) -> list[Message]:
    messages: list[Message] = []
    # By their places in the reply: some providers give every call the same id.
    open_calls: list[int] = []
    for each in stored:
        if each.get("kind") == "response":
            open_calls.clear()
        if open_calls and (noted := (each.get("metadata") or {}).get("decision")):
            decision = Decision(**noted | {"at": datetime.fromisoformat(noted["at"])})
            messages[open_calls[0]] = replace(messages[open_calls[0]], decision=decision)
        for message in _messages(each):
            if message.role == "assistant" and message.tool:
                open_calls.append(len(messages))
            elif message.role == "tool":
                del open_calls[:1]
            messages.append(message)
    return messages


def _turns(messages: Iterable[Message]) -> list[list[Message]]:
    turns: list[list[Message]] = []
    for message in messages:
        if message.role == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    return turns


def _turns_through(run: Run, turns: Sequence[Sequence[Message]], chatted: Collection[str]) -> int:
    """How many turns lead up to and include that of the run, or 0 if it left none."""
    if run.started_at is None or run.task.reason:
        return 0
    if run.task.trigger != Trigger.CHAT:
        # A metered handler may send several prompts.
        later = (count for count, turn in enumerate(turns[1:], 1) if turn[0].content in chatted)
        return next(later, len(turns))
    return next((count for count, turn in enumerate(turns, 1) if turn[0].content == run.task.message), 0)


def _messages(stored: Mapping[str, Any]) -> Iterator[Message]:
    """Instructions, the model's thinking and kinds of parts that are unknown here are left out."""
    for part in stored["parts"]:
        stamp = part.get("timestamp") or stored.get("timestamp")
        moment = datetime.fromisoformat(stamp) if stamp else None
        content, tool = as_text(part.get("content")), part.get("tool_name")
        match part["part_kind"]:
            case "user-prompt":
                yield Message("user", content, moment)
            case "text" if content:
                yield Message("assistant", content, moment)
            case "tool-call":
                yield Message("assistant", "", moment, tool, _arguments(part.get("args")))
            case "tool-return":
                yield Message("tool", content, moment, tool)
            case "retry-prompt" | "retry-feedback":
                yield Message("error", content, moment, tool)


def _arguments(given: Any) -> Any:
    """Some providers send JSON text. What a model got wrong is shown as it came."""
    try:
        return clean_json(json.loads(given)) if given and isinstance(given, str) else given or {}
    except (ValueError, RecursionError):
        return given
