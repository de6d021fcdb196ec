"""Every kind of target. Code outside this package looks a kind up here, rather than comparing kinds."""

from dataclasses import replace

from tasks_app.models import Job, Kind, Run, Step
from tasks_app.targets.agent.target import AGENT
from tasks_app.targets.base import Target
from tasks_app.targets.callback.target import CALLBACK
from tasks_app.targets.handler.target import HANDLER, lost_handler

TARGETS: dict[str, Target] = {Kind.AGENT: AGENT, Kind.HTTP: CALLBACK, Kind.TASK: HANDLER}
# Every kind of run. An event is run like a callback, though nobody can choose it as a target.
QUEUES = {**TARGETS, Kind.EVENT: replace(CALLBACK, executor="tasks_app.events.executor.EventExecutor")}
PAID_KINDS = [kind for kind, target in TARGETS.items() if target.costs_money]


def lost_right(job: Job) -> str | None:
    """Why the job's owner may no longer use its target or its gate, if so."""
    return TARGETS[job.kind].lost_right(job) or lost_handler(job.gate, job.owner)


def trace_steps(run: Run) -> list[Step]:
    return [*run.steps.order_by("started_at", "pk"), *QUEUES[run.kind].derived_steps(run)]
