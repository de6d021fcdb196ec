"""Checks, as a run starts, that its owner may still do this."""

import asyncio
import copy
import logging
from concurrent.futures import ThreadPoolExecutor

from horus.accounts import owners, rights
from horus.accounts.models import Account
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import RunStatus, SkipReason, Trigger
from tasks_app.targets.registry import lost_right
from tasks_app.worker import rollout

logger = logging.getLogger(__name__)

HOST_TIMEOUT_SECONDS = 30

# A host that hangs must not use up the loop's own threads, which every other run needs.
_host_calls = ThreadPoolExecutor(32, thread_name_prefix="horus-host")


async def refusal(execution: Execution) -> Result | None:
    """Why the run must not go ahead. If it may, its owner's credentials are put in place."""
    work, owner = execution.work, execution.work.job.owner
    if owner.pending_erasure_id:
        return Result(RunStatus.CANCELLED, error="Its owner is being erased.")
    # An alert must reach an owner who has just lost the right to schedule.
    if work.trigger == Trigger.DELIVERY:
        return None
    # What was approved for one agent must not be done by another, whose tool may only share the name.
    if work.checkpoint and (work.kind, work.checkpoint["agent"]) != (work.job.kind, str(work.job.agent_id)):
        # Unless it waited for a person, its task is still owed, and a retry takes the new target.
        status = RunStatus.FAILED if work.answer is None else RunStatus.CANCELLED
        return Result(status, error="Its agent was replaced or deleted while it waited.")
    if owners.needs_resolving(owner) and not owner.why_inactive:
        try:
            await _resolve_owner(execution)
        except owners.OwnerRefused as refused:
            return Result.skipped(SkipReason.SUSPENDED, str(refused))
        except (owners.OwnerUnavailable, TimeoutError) as unavailable:
            why = str(unavailable) or f"The host did not answer within {HOST_TIMEOUT_SECONDS} s."
            logger.warning("The owner of run %s could not be resolved: %s", work.run_id, why)
            return Result.skipped(SkipReason.OWNER_UNAVAILABLE, why)
    # A worker with other code must not take its own lack for the owner's.
    if deferred := await rollout.deferral(execution):
        return deferred
    reason = _why_not(work, work.job.owner)
    return Result.skipped(SkipReason.SUSPENDED, reason) if reason else None


async def _resolve_owner(execution: Execution) -> None:
    work = execution.work
    # Runs of one batch share the stored account, and each gets the roles of its own resolving.
    work.job.owner = copy.copy(work.job.owner)
    with execution.not_working():
        async with asyncio.timeout(HOST_TIMEOUT_SECONDS):
            loop = asyncio.get_running_loop()
            work.credentials = await loop.run_in_executor(_host_calls, owners.resolve, work.job.owner)
    for value in work.credentials.values():
        execution.secrets += [value, value.rpartition(" ")[2]]


def _why_not(work: Work, owner: Account) -> str | None:
    # Chatting needs no right to schedule.
    if (work.trigger != Trigger.CHAT or owner.why_inactive) and (reason := rights.why_not_schedule(owner)):
        return reason
    return lost_right(work.job)
