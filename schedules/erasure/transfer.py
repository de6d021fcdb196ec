"""Hands an erased account's schedules to its heir: their settings and state, and none of their history."""

from collections.abc import Iterator
from itertools import count
from uuid import UUID

from django.db import transaction
from django.db.models import F

from horus.accounts import rights
from horus.accounts.models import ERASED, Account, Erasure
from horus.core import change_source, clock
from horus.core.db import bulk
from horus.core.encryption import readable
from horus.core.errors import PermissionDenied, Refusal, ValidationError, explain
from horus.core.ids import new_id
from schedules.models import Action, Backfill, Change, InboxItem, Receipt, Schedule
from schedules.operations.edits import EditBatch
from tasks_app import lifecycle
from tasks_app.lifecycle.erasing import delete_history
from tasks_app.models import Job, Origin, Report
from tasks_app.targets.delivery import destinations
from tasks_app.targets.handler import published
from tasks_app.targets.registry import lost_right

BATCH = 250
MOST_REFUSALS = 10
_NAME_CHARACTERS = 200


def check(account: Account, heir: Account) -> None:
    """Refuse unless the heir could have all of the schedules, so that none is lost or left unusable."""
    schedules = Job.objects.filter(origin=Origin.SCHEDULE)
    ids = list(schedules.filter(owner=account).order_by("pk").values_list("pk", flat=True))
    limit = rights.limit_of(heir)
    if ids and limit is not None and len(ids) + schedules.filter(owner=heir).count() > limit:
        raise ValidationError({"transfer_to": f"The account {heir.name} may have at most {limit} schedules."})
    refusals = []
    for start in range(0, len(ids), BATCH):
        trial = EditBatch(heir)
        for schedule in Schedule.objects.filter(pk__among=ids[start : start + BATCH]).select_related(
            "job__agent"
        ):
            try:
                _try_for(heir, schedule, trial)
            except Refusal as refusal:
                refusals.append(f"The schedule {schedule} cannot be handed over. {explain(refusal)}")
        if len(refusals) >= MOST_REFUSALS:
            break
    if refusals:
        raise ValidationError({"transfer_to": refusals[:MOST_REFUSALS]})


def _try_for(heir: Account, schedule: Schedule, trial: EditBatch) -> None:
    """Nothing is saved."""
    job = schedule.job
    readable((job.handler_url, job.deliver_to, schedule.alert_to), "Its URLs")
    job.owner, schedule.enabled = heir, False
    trial.edit(schedule, {"enabled": True})
    # An edit asks only about the rights for what it changes.
    if reason := lost_right(job):
        raise PermissionDenied(reason)
    # This process may lack the modules.
    for handler in filter(None, (job.handler, job.gate)):
        if published.may_use(handler, heir) is False:
            raise PermissionDenied(f"The account {heir.name} may not use the handler {handler}.")
    if job.handler_url:
        rights.check_url(job.handler_url, heir, "handler_url")
    destinations.checked(job.deliver_to, None, heir, "deliver_to")
    destinations.checked(schedule.alert_to, None, heir, "alert_to")


def hand_over(erasure: Erasure) -> Iterator[None]:
    """Yields after each batch."""
    if erasure.heir_id is None:
        return
    left = Job.objects.filter(owner=erasure.account_id, origin=Origin.SCHEDULE)
    heirs = Account.objects.filter(pk=erasure.heir_id).select_for_update(no_key=True)
    while chosen := list(left.values_list("pk", flat=True)[:BATCH]):
        with transaction.atomic():
            # It is gone only if the whole tenant is being erased.
            if not list(heirs.values_list("pk")):
                return
            names = dict(left.filter(pk__among=lifecycle.lock_jobs(chosen)).values_list("pk", "name"))
            if not delete_history(names):
                _give(erasure.heir_id, _free_names(erasure, names))
        yield


def _free_names(erasure: Erasure, names: dict[UUID, str]) -> dict[UUID, str]:
    """One that the heir has already gets a number."""
    schedules = Job.objects.filter(origin=Origin.SCHEDULE)
    taken = set(
        schedules.filter(owner=erasure.heir_id, name__in=names.values()).values_list("name", flat=True)
    )
    of_both = schedules.filter(owner__in=[erasure.account_id, erasure.heir_id])
    free: dict[UUID, str] = {}
    for id, name in names.items():
        if name in taken:
            numbered = (name[: _NAME_CHARACTERS - len(f" ({n})")] + f" ({n})" for n in count(2))
            name = next(
                new for new in numbered if new not in free.values() and not of_both.filter(name=new).exists()
            )
        free[id] = name
    return free


def _give(heir_id: int, names: dict[UUID, str]) -> None:
    now = clock.now()
    bulk.update(
        Job, [{"id": id, "owner_id": heir_id, "name": name, "held": True} for id, name in names.items()]
    )
    past = ("suspended_reason", "trouble", "troubled_at", "last_trace_id", "failed_run_id")
    Schedule.objects.filter(pk__among=names).update(
        owner_id=heir_id,
        enabled=False,
        wake_at=None,
        # The heir's own `horus apply --prune` must not take them for its file's.
        applied_from="",
        version=F("version") + 1,
        updated_at=now,
        **dict.fromkeys((*past, "paused_until", "pending_at")),
    )
    for history in (Report, InboxItem, Receipt, Backfill):
        history.objects.filter(job__among=names).delete()
    change = {"owner_id": heir_id, "actor": ERASED, "way": change_source.current(), "created_at": now}
    change |= {"action": Action.CHANGED, "fields": ["owner", "enabled"]}
    Change.objects.bulk_create(
        Change(id=new_id(now), schedule_id=id, schedule_name=name, **change) for id, name in names.items()
    )
