"""Leaves a run to another worker while a deploy is under way, and only that one has the code for it."""

import logging
from functools import cache

from horus.accounts.models import Account
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import Kind, Publication
from tasks_app.targets.agent.profiles import BUILT_IN_TOOLS
from tasks_app.targets.handler import catalog, published

logger = logging.getLogger(__name__)

PARKED_SECONDS = 0.5


async def deferral(execution: Execution) -> Result | None:
    """Puts the run off, at no cost of an attempt. If nobody can do better, it goes on and fails here."""
    work, job = execution.work, execution.work.job
    if not (job.handler or job.gate or job.agent_id):
        return None
    handlers = {name for name in (job.handler, job.gate) if name}
    tools = set(job.agent.tools if job.agent and work.kind == Kind.AGENT else ()).difference(BUILT_IN_TOOLS)
    lacking = [name for name in handlers if not _may_use_here(name, job.owner)]
    lacking += tools.difference(catalog.tools()) if tools else ()
    if not lacking:
        return None
    with execution.not_working():
        if not await execution.database.call(_another_has_all, work, handlers, tools):
            return None
    _say_once(", ".join(sorted(lacking)))
    return Result.put_off(PARKED_SECONDS)


def _may_use_here(name: str, owner: Account) -> bool:
    handler = catalog.handlers().get(name)
    return handler is not None and handler.admits(owner.name, owner.is_operator)


def _another_has_all(work: Work, handlers: set[str], tools: set[str]) -> bool:
    """Not just what is lacking here: two workers with a part each would pass the run back and forth."""
    # Every worker has the built-in ones, so none publishes them.
    built_in = catalog.built_in_handlers()
    if not all(_may_use_here(name, work.job.owner) for name in handlers & built_in):
        return False
    return any(
        work.kind in other.kinds
        and tools.issubset(other.tools)
        and all(
            name in other.handlers and published.allows(other.handlers[name], work.job.owner)
            for name in handlers - built_in
        )
        for other in Publication.objects.exclude(pk=work.lease).defer("schedules")
    )


@cache
def _say_once(names: str) -> None:
    logger.info(
        "Runs that need another version of %s than this worker's wait for a worker that has it.", names
    )
