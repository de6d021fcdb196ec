"""Makes the tool calls that a model asks for, so that none has its effect twice.

That a call has begun is in the database before the tool starts. A run that resumes and finds a call begun,
with no result, makes it again only if the tool is repeatable.
"""

import asyncio
import json
import sys
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse, ToolCallPart

from horus.core.text import as_text, clean_json
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, RunStatus, StepType
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop.checkpoint import Checkpoint
from tasks_app.targets.agent.loop.history import History, ToolOutcome
from tasks_app.targets.agent.tools import approvals
from tasks_app.targets.agent.tools.base import Arguments, Question, ToolError, outcome_unknown
from tasks_app.targets.agent.tools.toolbox import Toolbox

MAX_RESULT_CHARACTERS = 100_000

OUTCOME_UNKNOWN = outcome_unknown("The run was interrupted after this call began.")
_NOT_KEPT = "Not done: the run was interrupted, and this call held a credential, which is never stored."


class ToolCalls:
    def __init__(
        self, execution: Execution, history: History, checkpoint: Checkpoint, toolbox: Toolbox
    ) -> None:
        self._execution = execution
        self._history = history
        self._checkpoint = checkpoint
        self._toolbox = toolbox
        self._lost: ToolCallPart | None = None

    async def take_up(self) -> None:
        """Deal with the call at which the run paused or was interrupted, if there is one."""
        checkpoint, reply = self._checkpoint, self._execution.work.answer
        if not (calls := self._history.open_calls()):
            return
        call = calls[0]
        # Storing a conversation can alter deep nesting. What was shown for approval is kept as text.
        shown = replace(call, args=checkpoint.arguments or call.args)
        if reply is not None:
            await self._take_reply(shown, reply)
        elif checkpoint.begun == self._history.next_call_id():
            tool = self._toolbox.tools.get(call.tool_name)
            if not (tool and tool.repeatable) or checkpoint.is_masked:
                self._lost = call
                self._close_unmade(call, OUTCOME_UNKNOWN)
            elif checkpoint.arguments is not None:
                await self._make(shown, is_approved=True)
        if checkpoint.is_masked:
            for call in self._history.open_calls():
                self._close_unmade(call, _NOT_KEPT)

    async def make_open(self) -> None:
        for call in self._history.open_calls():
            await self._make(call)

    def repeats_lost_call(self, response: ModelResponse) -> bool:
        """Asking again for the call that a worker died in is no progress: it may be what killed it."""
        lost = self._lost
        return lost is not None and any(
            (call.tool_name, call.args) == (lost.tool_name, lost.args) for call in response.tool_calls
        )

    async def _take_reply(self, call: ToolCallPart, reply: dict[str, Any]) -> None:
        if reply.get("approve"):
            self._checkpoint.arguments = as_text(call.args or {})
            await self._make(call, is_approved=True)
            return
        denial = f"Not done: the person denied this call. {reply.get('reason') or ''}".strip()
        text = reply.get("answer") or denial
        self._execution.step(StepType.TOOL, call.tool_name, input=call.args, output=text)
        self._close(call, text, "success" if "answer" in reply else "denied")

    async def _make(self, call: ToolCallPart, *, is_approved: bool = False) -> None:
        execution, toolbox = self._execution, self._toolbox
        since, arguments = execution.now(), call.args

        def trace(output: Any = None, error: str | None = None) -> None:
            execution.step(StepType.TOOL, call.tool_name, since, input=arguments, output=output, error=error)

        try:
            arguments = _arguments_of(call)
            if call.tool_name not in toolbox.tools:
                raise ToolError(f"There is no tool named {call.tool_name}.")
            if call.tool_name in toolbox.needs_approval and not is_approved:
                question = approvals.question_about(call.tool_name, arguments, execution.secrets)
                raise self._pause(question, Awaiting.APPROVAL, as_text(arguments))
            tool = toolbox.tools[call.tool_name]
            async with tool.prepare():
                await self._record_begun()
                try:
                    output = await tool.call(arguments)
                except EndTurn as end:
                    trace()
                    self._close_as_last(call, end.result)
                    raise
                except asyncio.CancelledError:
                    trace(error="Stopped before it returned.")
                    raise
        except Question as question:
            raise self._pause(str(question), Awaiting.ANSWER) from None
        except ToolError as error:
            trace(error=error.detail)
            self._close(call, execution.storable(str(error)), "failed")
        else:
            trace(output)
            self._close(call, execution.storable(output, MAX_RESULT_CHARACTERS))

    async def _record_begun(self) -> None:
        with self._execution.between_steps():
            self._checkpoint.begun = self._execution.call_id = self._history.next_call_id()
            self._history.save()
        await self._execution.confirm()

    def _close(self, call: ToolCallPart, content: Any, outcome: ToolOutcome = "success") -> None:
        self._checkpoint.arguments = None
        self._history.add_result(call, content, outcome)
        self._history.save(finishes_step=call is not self._lost)

    def _close_as_last(self, call: ToolCallPart, result: Result) -> None:
        fields = {name: getattr(result, name) for name in ("status", "output", "error", "outcome")}
        self._checkpoint.result = self._execution.storable(fields, sys.maxsize)
        self._close(call, "The run has ended.")

    def _close_unmade(self, call: ToolCallPart, why: str) -> None:
        self._execution.step(StepType.TOOL, call.tool_name, input=call.args, error=why)
        self._close(call, why, "failed")

    def _pause(self, question: str, awaiting: Awaiting, arguments: str | None = None) -> EndTurn:
        # The calls are made later from the stored conversation.
        if self._history.masks(self._history.open_calls()):
            return EndTurn.failure(approvals.REPEATS_A_CREDENTIAL)
        checkpoint = replace(self._checkpoint, arguments=arguments, is_masked=False).as_json()
        return EndTurn(Result(RunStatus.PAUSED, question=question, awaiting=awaiting, checkpoint=checkpoint))


def _arguments_of(call: ToolCallPart) -> Arguments:
    try:
        arguments = json.loads(call.args) if call.args and isinstance(call.args, str) else call.args or {}
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    if len(as_text(arguments)) > MAX_RESULT_CHARACTERS:
        raise ToolError(f"The arguments are longer than {MAX_RESULT_CHARACTERS:,} characters.")
    return dict(clean_json(arguments))
