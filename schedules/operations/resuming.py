"""Refuses to resume a schedule that its next run would only suspend."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from horus.accounts import owners, rights
from horus.accounts.models import Account
from horus.core.errors import ValidationError
from tasks_app.models import Job
from tasks_app.targets.registry import TARGETS

# Under the five seconds for which a caller's transaction may be idle.
HOST_TIMEOUT_SECONDS = 3

# Resolving closes its thread's connection, and a host may hang.
_host_calls = ThreadPoolExecutor(4, thread_name_prefix="horus-host")


def check(job: Job) -> None:
    if cause := rights.why_not_schedule(job.owner) or TARGETS[job.kind].lost_right(job):
        raise _refusal(cause)


def resolve_owner(owner: Account) -> None:
    """Give the owner the roles that the host's login grants today. A host that cannot say stops nothing."""
    if owners.needs_resolving(owner) and not owner.why_inactive:
        try:
            with suppress(owners.OwnerUnavailable, TimeoutError):
                _host_calls.submit(owners.resolve, owner).result(HOST_TIMEOUT_SECONDS)
        except owners.OwnerRefused as refused:
            raise _refusal(str(refused)) from None


def _refusal(cause: str) -> ValidationError:
    return ValidationError({"enabled": f"It cannot be resumed yet. {cause}"})
