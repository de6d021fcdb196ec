"""A conversation's messages while a run adds to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal
from uuid import UUID, uuid5

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from horus.core.text import redact
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import FRUITLESS_RESUMES
from tasks_app.model_calls.records import ConversationWriter
from tasks_app.models import Conversation
from tasks_app.targets.agent.loop.checkpoint import Checkpoint

ToolOutcome = Literal["success", "failed", "denied"]


class History:
    def __init__(self, execution: Execution, checkpoint: Checkpoint) -> None:
        self.messages: list[ModelMessage] = []
        self.writer = ConversationWriter(execution)
        self._execution = execution
        self._checkpoint = checkpoint
        self._unsaved: list[ModelMessage] = []

    async def load(self, thread_id: UUID) -> None:
        """Another conversation than the run's own is copied, so that each attempt keeps its transcript."""
        messages, rows = await self._execution.database.call(_read, thread_id)
        for message in messages:
            self._join(message)
        if thread_id == self.writer.id:
            self.writer.saved = rows
        else:
            self._unsaved += messages

    def add_response(self, response: ModelResponse) -> None:
        self._checkpoint.is_masked = self.masks(response.tool_calls)
        self._unsaved.append(response)
        self._join(response)

    def add(self, part: ModelRequestPart) -> None:
        """Add to what the model is sent next."""
        self._unsaved.append(request := ModelRequest([part]))
        self._join(request)

    def _join(self, message: ModelMessage) -> None:
        """Results are stored one by one, and sent together."""
        last = self.messages[-1] if self.messages else None
        if isinstance(message, ModelRequest) and isinstance(last, ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, *message.parts])
        elif message.parts:
            self.messages.append(message)

    def add_result(self, call: ToolCallPart, content: Any, outcome: ToolOutcome = "success") -> None:
        self.add(ToolReturnPart(call.tool_name, content, call.tool_call_id, outcome=outcome))

    def open_calls(self) -> list[ToolCallPart]:
        """The calls of the last response that have no result yet. Results are added in the calls' order."""
        results = 0
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                return message.tool_calls[results:]
            results += sum(isinstance(part, ToolReturnPart) for part in message.parts)
        return []

    def masks(self, calls: Sequence[ToolCallPart]) -> bool:
        """Whether they repeat a credential, which is not stored."""
        arguments = [call.args for call in calls]
        return bool(redact(arguments, self._execution.secrets) != arguments)

    def next_call_id(self) -> str:
        """Names the first open call, by its place: the ids that providers give need not be unique."""
        replies = sum(isinstance(message, ModelResponse) for message in self.messages)
        return str(uuid5(self.writer.id, f"{replies} {len(self.open_calls())}"))

    def instructed(self, instructions: str) -> list[ModelMessage]:
        """To send. Instructions are not stored, because only operators may read an agent's."""
        *earlier, last = self.messages
        assert isinstance(last, ModelRequest)
        return [*earlier, ModelRequest(last.parts, instructions=instructions)]

    def save(self, *, finishes_step: bool = False) -> None:
        """Queue what was added since the last save, together with where the run stands after it."""
        work = self._execution.work
        if finishes_step and work.resumes_left is not None:
            work.resumes_left = FRUITLESS_RESUMES
        self._checkpoint.state = self._execution.new_state
        self.writer.append(self._unsaved, self._checkpoint.as_json())
        self._unsaved = []


def _read(thread_id: UUID) -> tuple[list[ModelMessage], int]:
    conversation = Conversation.objects.filter(pk=thread_id).first()
    stored = conversation.messages if conversation else []
    rows = len(stored) - len(conversation.first_messages) if conversation else 0
    return ModelMessagesTypeAdapter.validate_python(stored), rows
