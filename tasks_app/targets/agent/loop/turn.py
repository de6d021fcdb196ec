"""One turn of a conversation: the model and its tools take turns until there is an answer or a question.

The loop is Horus's own, over pydantic-ai's models. It saves after every step and reads what to do next from
what is saved, so a run goes on in the same way after a question, a wait or the loss of its worker.
"""

from contextlib import AsyncExitStack
from datetime import datetime, timedelta
from typing import Any

from pydantic_ai.messages import ModelResponse, UserPromptPart

from tasks_app.execution.base import Execution, Halted
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, RunStatus, Trigger
from tasks_app.spending import budgets
from tasks_app.targets.agent import memory
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import prompts, replies
from tasks_app.targets.agent.loop.calls import Caller
from tasks_app.targets.agent.loop.checkpoint import Checkpoint, failed_attempt, fingerprint
from tasks_app.targets.agent.loop.history import History
from tasks_app.targets.agent.loop.probe import probe
from tasks_app.targets.agent.loop.tool_calls import ToolCalls
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools import outcomes
from tasks_app.targets.agent.tools.toolbox import Toolbox, open_toolbox
from tasks_app.targets.agent.watch import sightings, sources
from tasks_app.targets.handler import gates

# A run that waited for a person is told the time anew after this long. That loses the cache.
TOLD_TIME_LIFE = timedelta(minutes=15)


async def take(execution: Execution, runtime: AgentRuntime) -> Result:
    agent = execution.work.job.agent
    assert agent is not None
    turn = Turn(execution, runtime, agent)
    async with AsyncExitStack() as exits:
        try:
            if execution.work.is_agent_test:
                return await probe(execution, agent, runtime.providers)
            result = await turn.run(exits)
        except (EndTurn, Halted) as end:
            result = end.result
        except budgets.Spent as spent:
            if spent.is_periodic and not turn.checkpoint.steps and execution.work.trigger != Trigger.CHAT:
                return spent.skip
            return spent.failure
    return result._replace(error=turn.checkpoint.unread) if result.status == RunStatus.SUCCEEDED else result


class Turn:
    def __init__(self, execution: Execution, runtime: AgentRuntime, agent: Agent) -> None:
        self._execution = execution
        self._work = work = execution.work
        self._runtime = runtime
        self._agent = agent
        self._caller = Caller(execution, agent, runtime.providers)
        self.checkpoint = Checkpoint(**work.checkpoint or {"agent": str(agent.pk)})
        execution.new_state = self.checkpoint.state
        told = datetime.fromisoformat(self.checkpoint.told_time or work.started_at.isoformat())
        is_stale = work.answer is not None and abs(work.started_at - told) > TOLD_TIME_LIFE
        self._told_time = work.started_at if is_stale else told
        self.checkpoint.told_time = self._told_time.isoformat()
        self._history = History(execution, self.checkpoint)

    async def run(self, exits: AsyncExitStack) -> Result:
        work, history = self._work, self._history
        if self.checkpoint.result:
            return Result(**self.checkpoint.result)
        await self._caller.mask_keys()
        if work.thread_id:
            await history.load(work.thread_id)
        if work.checkpoint is None:
            await self._begin()
        # Its schedule may have been deleted since the run started.
        if not history.messages:
            return Result.failure("Its conversation was deleted.")
        # Servers that are opened for a run which is then parked would have to be opened again.
        if self._agent.mcp_servers and not (
            history.open_calls() or isinstance(history.messages[-1], ModelResponse)
        ):
            await self._caller.wait_until_near()
        toolbox = await open_toolbox(self._agent, self._execution, self._runtime, exits)
        calls = ToolCalls(self._execution, history, self.checkpoint, toolbox)
        await calls.take_up()
        while True:
            await calls.make_open()
            # All that it could call has been called, so a reply that comes last is one in words.
            if not isinstance(response := history.messages[-1], ModelResponse):
                replies.check_final_results(history)
                response = await self._ask_model(toolbox)
                history.save(finishes_step=not calls.repeats_lost_call(response))
            if not response.tool_calls:
                if result := await replies.conclude(response, history, toolbox.tools, work.job.output_schema):
                    return result
                history.save()

    async def _begin(self) -> None:
        work, history, database = self._work, self._history, self._execution.database
        if work.attempt > 1 and (attempt := await database.call(failed_attempt, work)):
            self.checkpoint.steps, self._execution.new_state = attempt.steps, attempt.state
            self.checkpoint.unread = attempt.unread
            if attempt.thread_id != work.thread_id:
                await history.load(attempt.thread_id)
        elif work.trigger == Trigger.CHAT:
            # Providers refuse a conversation in which a call has no result.
            for call in history.open_calls():
                history.add_result(call, "The run ended before this call had a result.", "failed")
            history.add(UserPromptPart(work.message))
        else:
            found = await self._watch() if work.job.watch else sources.Findings()
            data = None
            if work.job.gate:
                # News that a gate holds back is still news, even if an earlier attempt has noted it.
                await self._note(sources.Findings())
                data = await self._pass_gate(work.job.gate)
            await self._note(found)
            reports = await database.call(memory.recall, work.job) if work.job.remember else []
            history.add(UserPromptPart(prompts.prompt(work, reports, data, found.news + found.failures)))
        history.save()

    async def _watch(self) -> sources.Findings:
        with self._execution.between_steps():
            found = await sources.look(self._execution, self._runtime, self._agent.fetch_reach)
        self.checkpoint.unread = " ".join(found.failures) or None
        if found.news:
            return found
        if self.checkpoint.unread:
            raise EndTurn.failure(self.checkpoint.unread)
        await self._note(found)
        raise EndTurn(outcomes.nothing())

    async def _note(self, found: sources.Findings) -> None:
        work = self._work
        if work.job.watch and not work.trial:
            await self._execution.database.call(sightings.note, work, found.sightings)

    async def _pass_gate(self, gate: str) -> Any:
        # A gate may note what it has seen, and must not do so for a run that cannot go on.
        with self._execution.between_steps():
            await self._caller.admission.check_budgets()
        async with self._runtime.child(self._execution) as child:
            result = await child.call(self._execution, gate, None)
        if ending := gates.ending_for(gate, result):
            raise EndTurn(ending)
        return self._execution.storable(result.output, prompts.MAX_GATE_CHARACTERS)

    async def _ask_model(self, toolbox: Toolbox) -> ModelResponse:
        execution, history, steps = self._execution, self._history, self.checkpoint.steps
        if steps >= self._agent.max_steps:
            raise EndTurn.failure(f"The agent had no answer after {steps} model calls (max_steps).")
        with execution.between_steps(), execution.not_working():
            await execution.confirm()
        instructions = prompts.instructions(self._agent, self._work, self._told_time)
        offered = [tool.definition for tool in toolbox.tools.values()]
        try:
            response = await self._caller.respond(history.instructed(instructions), offered)
        except EndTurn as end:
            if end.result.status == RunStatus.FAILED and self._agent.resume:
                # The steps so far are sound, so a retry may go on from them.
                self.checkpoint.fingerprint = fingerprint(self._work, history.writer.saved)
                end.result = end.result._replace(checkpoint=self.checkpoint.as_json())
            raise
        self.checkpoint.steps += 1
        replies.make_safe(response)
        if response.parts:
            history.add_response(response)
        return response
