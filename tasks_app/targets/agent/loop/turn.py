"""One turn of a conversation: the model and its tools take turns until there is an answer or a question.

The loop is Horus's own, over pydantic-ai's models. It saves after every step, so a paused run needs nothing
but its conversation to go on, and it takes a third of the CPU time of pydantic-ai's `Agent`.
"""

import asyncio
import json
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ToolCallPart, UserPromptPart

from horus.core.text import as_text, clean_json, redact
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Awaiting, RunStatus, SkipReason, StepType, Trigger
from tasks_app.spending import budgets
from tasks_app.targets.agent import memory
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import prompts, replies
from tasks_app.targets.agent.loop.history import History
from tasks_app.targets.agent.providers.calls import Caller
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools import approvals, outcomes
from tasks_app.targets.agent.tools.base import Question, ToolError
from tasks_app.targets.agent.tools.toolbox import Toolbox, open_toolbox

MAX_RESULT_CHARACTERS = 100_000


async def take(execution: Execution, runtime: AgentRuntime) -> Result:
    agent = execution.work.job.agent
    assert agent is not None
    turn = Turn(execution, runtime, agent, await History.of(execution))
    async with AsyncExitStack() as exits:
        try:
            return await turn.run(exits)
        except EndTurn as end:
            return end.result
        except budgets.Spent as spent:
            if spent.is_periodic and not turn.steps and execution.work.trigger != Trigger.CHAT:
                return Result.skipped(SkipReason.BUDGET, str(spent))
            return Result.failure(str(spent), retryable=False, out_of_budget=spent.is_periodic)


class Turn:
    def __init__(self, execution: Execution, runtime: AgentRuntime, agent: Agent, history: History) -> None:
        self._execution = execution
        self._work = execution.work
        self._runtime = runtime
        self._agent = agent
        self._history = history
        self._caller = Caller(execution, agent, runtime.providers)
        self.steps: int = (self._work.checkpoint or {}).get("steps", 0)

    async def run(self, exits: AsyncExitStack) -> Result:
        if self._work.checkpoint is None:
            await self._begin()
        toolbox = await open_toolbox(self._agent, self._execution, self._runtime, exits)
        offered = [tool.definition for tool in toolbox.tools.values()]
        instructions = prompts.instructions(self._agent, self._work)
        if self._work.checkpoint is not None:
            await self._take_answer(toolbox)
        while True:
            for call in self._history.open_calls():
                await self._use(call, toolbox)
            replies.check_final_results(self._history)
            if self.steps >= self._agent.max_steps:
                raise EndTurn.failure(f"The agent had no answer after {self.steps} model calls (max_steps).")
            response = await self._caller.respond(self._history.instructed(instructions), offered)
            self.steps += 1
            replies.make_safe(response)
            if response.parts:
                self._history.add_response(response)
            if response.tool_calls:
                continue
            schema = self._work.job.output_schema
            if result := await replies.conclude(response, self._history, toolbox.tools, schema):
                return result

    async def _begin(self) -> None:
        work = self._work
        if work.trigger == Trigger.CHAT:
            # Providers refuse a conversation in which a call has no result.
            for call in self._history.open_calls():
                self._history.add_result(call, "The run ended before this call had a result.", "failed")
            self._history.add(UserPromptPart(work.message))
            return
        data = await self._pass_gate(work.job.gate) if work.job.gate else None
        reports = await self._execution.database.call(memory.recall, work.job) if work.job.remember else []
        # A run that was put off before it began may have left a conversation.
        self._history.messages.clear()
        self._history.add(UserPromptPart(prompts.prompt(work, reports, data)))

    async def _pass_gate(self, gate: str) -> Any:
        # A gate may note what it has seen, and must not do so for a run that cannot go on.
        await self._caller.meter.check()
        async with self._runtime.child(self._execution) as child:
            result = await child.call(self._execution, gate, None)
        if result.status != RunStatus.SUCCEEDED:
            raise EndTurn.failure(f"The gate {gate} failed: {result.error}")
        if not result.output:
            raise EndTurn(outcomes.nothing())
        return self._execution.storable(result.output, prompts.MAX_GATE_CHARACTERS)

    async def _take_answer(self, toolbox: Toolbox) -> None:
        call, reply = self._history.open_calls()[0], self._work.answer
        if reply.get("approve"):
            # Storing a conversation can alter a number or deep nesting. What was shown is kept as text.
            shown = replace(call, args=self._work.checkpoint.get("arguments", call.args))
            await self._use(shown, toolbox, is_approved=True)
            return
        text = (
            reply.get("answer")
            or f"Not done: the person denied this call. {reply.get('reason') or ''}".strip()
        )
        self._execution.step(StepType.TOOL, call.tool_name, input=call.args, output=text)
        self._history.add_result(call, text, "success" if "answer" in reply else "denied")

    async def _use(self, call: ToolCallPart, toolbox: Toolbox, *, is_approved: bool = False) -> None:
        execution = self._execution
        # A crash must not lose the record of a call that has had its effect.
        await execution.recorded()
        since, arguments = execution.now(), call.args

        def trace(output: Any = None, error: str | None = None) -> None:
            execution.step(StepType.TOOL, call.tool_name, since, input=arguments, output=output, error=error)

        try:
            arguments = _arguments_of(call)
            if call.tool_name not in toolbox.tools:
                raise ToolError(f"There is no tool named {call.tool_name}.")
            if call.tool_name in toolbox.needs_approval and not is_approved:
                question = approvals.question_about(call.tool_name, arguments, execution.secrets)
                raise self._pause(question, Awaiting.APPROVAL, arguments=as_text(arguments))
            try:
                output = await toolbox.tools[call.tool_name].call(arguments)
            except EndTurn:
                trace()
                self._history.add_result(call, "The run has ended.")
                raise
            except asyncio.CancelledError:
                trace(error="Stopped before it returned.")
                raise
        except Question as question:
            raise self._pause(str(question), Awaiting.ANSWER) from None
        except ToolError as error:
            trace(error=error.detail)
            self._history.add_result(call, execution.storable(str(error)), "failed")
        else:
            trace(output)
            self._history.add_result(call, execution.storable(output, MAX_RESULT_CHARACTERS))

    def _pause(self, question: str, awaiting: Awaiting, **kept: str) -> EndTurn:
        # The calls are made later from the stored conversation, in which credentials are masked.
        arguments = [call.args for call in self._history.open_calls()]
        if redact(arguments, self._execution.secrets) != arguments:
            return EndTurn.failure(approvals.REPEATS_A_CREDENTIAL)
        checkpoint = {"steps": self.steps, "agent": str(self._agent.pk), **kept}
        return EndTurn(Result(RunStatus.PAUSED, question=question, awaiting=awaiting, checkpoint=checkpoint))


def _arguments_of(call: ToolCallPart) -> dict[str, Any]:
    try:
        arguments = json.loads(call.args) if call.args and isinstance(call.args, str) else call.args or {}
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    if len(as_text(arguments)) > MAX_RESULT_CHARACTERS:
        raise ToolError(f"The arguments are longer than {MAX_RESULT_CHARACTERS:,} characters.")
    return dict(clean_json(arguments))
