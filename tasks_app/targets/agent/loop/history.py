"""A conversation's messages while a run adds to them. They are saved after every step."""

from typing import Any, Literal, Self

from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
)

from horus.core.text import clean_json, redact
from tasks_app.execution.base import Execution
from tasks_app.models import Conversation


class History:
    def __init__(self, execution: Execution, messages: list[ModelMessage]) -> None:
        self.messages = messages
        self._execution = execution

    @classmethod
    async def of(cls, execution: Execution) -> Self:
        stored = None
        if thread_id := execution.work.thread_id:
            rows = Conversation.objects.filter(pk=thread_id).values_list("messages", flat=True)
            stored = await execution.database.call(rows.first)
        return cls(execution, ModelMessagesTypeAdapter.validate_python(stored or []))

    def add_response(self, response: ModelResponse) -> None:
        self.messages.append(response)
        self._save()

    def add(self, part: ModelRequestPart) -> None:
        """Add to what the model is sent next."""
        if self.messages and isinstance(last := self.messages[-1], ModelRequest):
            last.parts = [*last.parts, part]
        else:
            self.messages.append(ModelRequest([part]))
        self._save()

    def add_result(
        self, call: ToolCallPart, content: Any, outcome: Literal["success", "failed", "denied"] = "success"
    ) -> None:
        self.add(ToolReturnPart(call.tool_name, content, call.tool_call_id, outcome=outcome))

    def open_calls(self) -> list[ToolCallPart]:
        """The calls of the last response that have no result yet. Results are added in the calls' order."""
        results = 0
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                return message.tool_calls[results:]
            results += sum(isinstance(part, ToolReturnPart) for part in message.parts)
        return []

    def instructed(self, instructions: str) -> list[ModelMessage]:
        """To send. Instructions are not stored, because only operators may read an agent's."""
        *earlier, last = self.messages
        assert isinstance(last, ModelRequest)
        return [*earlier, ModelRequest(last.parts, instructions=instructions)]

    def _save(self) -> None:
        work, job = self._execution.work, self._execution.work.job
        stored = clean_json(ModelMessagesTypeAdapter.dump_python(self.messages, mode="json"))
        # The tags that give messages their structure must stay, whatever a secret happens to spell.
        for message in stored:
            for holder in (message, *message["parts"]):
                for name in holder.keys() & {"content", "args", "provider_details"}:
                    holder[name] = redact(holder[name], self._execution.secrets)
        # All but the messages count only for a new conversation, which is that of an unattended run.
        self._execution.record(
            Conversation(
                id=work.thread_id or work.run_id,
                owner_id=job.owner_id,
                agent_id=job.agent_id,
                title=job.name,
                unattended=True,
                source_id=job.pk,
                messages=stored,
            )
        )
