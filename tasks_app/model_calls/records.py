"""What model calls leave for people to read: steps of the trace, and the conversation."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse

from horus.core.text import as_text, clean_json, redact
from tasks_app.execution.base import Execution
from tasks_app.execution.journal import Progress
from tasks_app.models import Conversation, ConversationMessage, StepType
from tasks_app.spending.usage import TOKENS


def trace_call(
    execution: Execution,
    model: str,
    since: datetime,
    sent: ModelMessage,
    response: ModelResponse | None,
    error: str | None,
    operation: str = "chat",
    **remarks: Any,
) -> None:
    text = "\n\n".join(as_text(getattr(part, "content", "")) for part in sent.parts)
    usage = {name: getattr(response.usage, name) for name in TOKENS} if response else {}
    output = response and {
        "text": response.text,
        "tool_calls": [{"name": call.tool_name, "arguments": call.args} for call in response.tool_calls],
        "usage": usage,
        **remarks,
    }
    details = {"operation": operation, "usage": usage, **remarks}
    execution.step(StepType.MODEL, model, since, input=text, output=output, error=error or None, **details)


class ConversationWriter:
    def __init__(self, execution: Execution) -> None:
        self.id = execution.work.thread_id or execution.work.run_id
        # How many rows the conversation has, with those that are on their way to the database.
        self.saved = 0
        self._execution = execution

    def append(self, messages: Sequence[ModelMessage], checkpoint: Any = None) -> None:
        """Queue the messages, together with where the run stands after them."""
        execution, work, job = self._execution, self._execution.work, self._execution.work.job
        rows = [
            ConversationMessage(conversation_id=self.id, position=position, body=self._as_json(message))
            for position, message in enumerate(messages, self.saved)
        ]
        self.saved += len(rows)
        # These fields count only for a new conversation, which is that of an unattended run.
        conversation = Conversation(
            id=self.id,
            owner_id=job.owner_id,
            agent_id=job.agent_id,
            title=job.name,
            unattended=True,
            source_id=job.pk,
        )
        execution.record(Progress(conversation, rows, checkpoint, execution.worked_ms, work.resumes_left))

    def _as_json(self, message: ModelMessage) -> str:
        (stored,) = clean_json(ModelMessagesTypeAdapter.dump_python([message], mode="json"))
        # The tags that give messages their structure must stay, whatever a secret happens to spell.
        for holder in (stored, *stored["parts"]):
            for name in holder.keys() & {"content", "args", "provider_details"}:
                holder[name] = redact(holder[name], self._execution.secrets)
        return as_text(stored)
