"""A task module that lets a test hold an agent's run at an exact point inside a real worker.

A run's prompt is a Plan. At the plan's point the run calls the plan's URL, and goes on when that answers.
"""

import json
import signal
import sys
from contextvars import ContextVar
from functools import wraps
from typing import NamedTuple

import psutil

import horus

DRAINING = "A run was told that its worker is stopping."

_execution = ContextVar("execution")


class Plan(NamedTuple):
    name: str
    tool: str
    point: str
    # How many model calls the run has had answered by then.
    step: int
    url: str

    @classmethod
    def of(cls, text):
        return cls(*json.loads(text[text.index('["') : text.index('"]') + 2]))


@horus.tool
def kill_the_worker() -> None:
    # The parent may be the fork server.
    next(each for each in psutil.Process().parents() if each.cmdline()[2:3] in (["worker"], ["serve"])).kill()
    signal.pause()


def _install():
    import aiohttp

    from tasks_app.execution.base import Execution
    from tasks_app.targets.agent.loop import replies
    from tasks_app.targets.agent.loop.calls import Caller
    from tasks_app.targets.agent.loop.tool_calls import ToolCalls
    from tasks_app.targets.agent.loop.turn import Turn
    from tasks_app.targets.handler.processes import HandlerProcesses

    async def reach(point):
        execution, checkpoint = _execution.get()
        plan = Plan.of(execution.work.job.prompt)
        if (plan.point, plan.step) == (point, checkpoint.steps):
            # What is on its way to the database would make the point a matter of chance.
            await execution.recorded()
            async with aiohttp.request("POST", plan.url):
                pass

    def hold(owner, name, before=None, after=None):
        original = getattr(owner, name)

        @wraps(original)
        async def held(*args, **kwargs):
            await reach(before)
            result = await original(*args, **kwargs)
            await reach(after)
            return result

        setattr(owner, name, held)

    hold(Caller, "respond", before="before the model", after="after the model")
    hold(ToolCalls, "_make", before="before the tool")
    hold(ToolCalls, "_record_begun", after="at the tool's start")
    hold(HandlerProcesses, "call_in_child", after="after the tool")
    hold(replies, "conclude", before="before the result")

    run, drain = Turn.run, Execution.drain

    def run_known(turn, exits):
        _execution.set((turn._execution, turn.checkpoint))
        return run(turn, exits)

    def drain_aloud(execution):
        drain(execution)
        print(DRAINING, file=sys.__stderr__, flush=True)

    Turn.run, Execution.drain = run_known, drain_aloud


# Tools' processes and other commands load this module too, and have no use for the slow imports.
if sys.argv[1:2] in (["worker"], ["serve"]):
    _install()
