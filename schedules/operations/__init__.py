"""What callers may do with schedules: the one way in for the API, command line, admin and agents' tools."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from horus.accounts import owners, rights
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import PreconditionFailed, ValidationError, or_not_found
from horus.core.text import compact_json
from schedules import audit
from schedules.inbox import chains
from schedules.inputs import PreviewInput, RunNowInput, ScheduleInput, default_timezone
from schedules.models import Action, InboxItem, Schedule
from schedules.operations import resuming
from schedules.operations.edits import EditBatch
from schedules.triggers.clock.cron import CronError, describe, normalise
from schedules.triggers.clock.timing import Timing, counted_from
from tasks_app import lifecycle
from tasks_app.models import Job, Origin, Run
from tasks_app.operations import get_or_404, runs_for


def schedules_for(actor: Account) -> QuerySet[Schedule]:
    """Those that the actor may read and change."""
    visible = Schedule.objects.filter(rights.visible_to(actor, owner="job__owner"))
    return visible.select_related("job__owner", "job__agent", "after")


def own_schedules(actor: Account) -> QuerySet[Schedule]:
    return schedules_for(actor).filter(job__owner=actor, job__origin=Origin.SCHEDULE)


def get_schedule(actor: Account, id: UUID) -> Schedule:
    return get_or_404(schedules_for(actor), id, "schedule")


def named(actor: Account, name: str) -> Schedule:
    schedule = own_schedules(actor).filter(job__name=name).first()
    return or_not_found(schedule, f"The account {actor.name} has no schedule named {name}.")


def create_schedule(actor: Account, data: Mapping[str, Any]) -> Schedule:
    rights.require_scheduling(actor)
    fields = ScheduleInput.check(data)
    with transaction.atomic():
        rights.lock(actor)
        check_name_is_free(actor, fields["name"])
        edits = EditBatch(actor)
        schedule = edits.create(fields)
        edits.save()
    return schedule


def lock_schedule(actor: Account, id: UUID, etags: Collection[str] | None = None) -> Schedule:
    """Read it, and keep other editors out until the transaction ends. Given `etags`, it must have one."""
    rights.lock(get_schedule(actor, id).job.owner)
    # Deleting it changes its followers, and all must be locked in one order.
    lifecycle.lock_jobs(chains.with_followers([id]))
    schedule = get_schedule(actor, id)
    if etags is not None and schedule.etag not in etags:
        raise PreconditionFailed(
            "The schedule has been edited since you read it, or If-Match is not its ETag with the quotes. "
            "Read it again."
        )
    return schedule


def update_schedule(
    actor: Account, id: UUID, data: Mapping[str, Any], *, etags: Collection[str] | None = None
) -> Schedule:
    # To someone who cannot see it, it is not found, whatever their rights and input.
    found = get_schedule(actor, id)
    # Someone who has lost the right may still switch their schedule off.
    if data != {"enabled": False}:
        rights.require_scheduling(actor)
    fields = ScheduleInput.check(data, partial=True)
    # The actor's roles may be fresher than the stored ones.
    owner = actor if found.job.owner == actor else found.job.owner
    if found.suspended_reason and fields.get("enabled"):
        resuming.resolve_owner(owner)
    with transaction.atomic():
        schedule = lock_schedule(actor, id, etags)
        if schedule.job.owner == owner:
            schedule.job.owner = owner
        if fields.get("name", schedule.job.name) != schedule.job.name:
            check_name_is_free(schedule.job.owner, fields["name"])
        edits = EditBatch(actor)
        edits.edit(schedule, fields)
        edits.save()
    return schedule


def check_name_is_free(owner: Account, name: str) -> None:
    if Job.objects.filter(owner=owner, origin=Origin.SCHEDULE, name=name).exists():
        raise ValidationError({"name": f"The account {owner.name} already has a schedule named {name}."})


@transaction.atomic
def delete_schedule(actor: Account, id: UUID, *, etags: Collection[str] | None = None) -> None:
    delete_owned(lock_schedule(actor, id, etags).job.owner, [id], actor)


def delete_owned(owner: Account, ids: Collection[UUID], actor: Account | None = None) -> None:
    """Delete schedules of an owner whose account is locked."""
    lifecycle.lock_jobs(chains.with_followers(ids))
    chains.detach_followers(delete_leaving_followers(owner, ids, actor))


def delete_leaving_followers(
    owner: Account, ids: Collection[UUID], actor: Account | None = None
) -> dict[UUID, str]:
    """Returns their names, for `detach_followers`, which this transaction must also call."""
    names = dict(Job.objects.filter(pk__in=ids).values_list("pk", "name"))
    entries = [audit.Entry(id, name, owner.pk, Action.DELETED) for id, name in names.items()]
    audit.record(actor or owner, entries, clock.now())
    lifecycle.delete_jobs(ids)
    if ids and not _has_schedules(owner):
        # The same transaction may go on to make others in their place.
        transaction.on_commit(lambda: None if _has_schedules(owner) else owners.release(owner))
    return names


def _has_schedules(owner: Account) -> bool:
    return Job.objects.filter(owner=owner, origin=Origin.SCHEDULE).exists()


@transaction.atomic
def run_now(actor: Account, id: UUID, data: Mapping[str, Any] | None = None) -> Run:
    get_schedule(actor, id)
    rights.require_scheduling(actor)
    fields = RunNowInput.check({} if data is None else data)
    input_json = None if fields.get("input") is None else compact_json(fields["input"])
    run_id = lifecycle.run_now(id, trial=not fields["deliver"], input_json=input_json)
    Schedule.objects.filter(pk=id).update(last_run_at=clock.now())
    return runs_for(actor).get(pk=run_id)


@transaction.atomic
def discard_inputs(actor: Account, id: UUID) -> int:
    """Those that wait in its inbox. Returns how many there were."""
    get_schedule(actor, id)
    lifecycle.lock_jobs([id])
    return InboxItem.objects.filter(job=id).delete()[0]


def runs_of(actor: Account, id: UUID) -> QuerySet[Run]:
    return runs_for(actor).filter(task__job=get_schedule(actor, id).pk)


def preview(data: Mapping[str, Any], actor: Account | None = None) -> dict[str, Any]:
    fields = PreviewInput.check(data)
    cron, timezone = normalise(fields["cron"]), fields.get("timezone") or default_timezone(actor)
    after, starts_at = fields.get("after") or clock.now(), fields.get("starts_at")
    start, calendar = counted_from(cron, starts_at or after), tuple(fields.get("skip_dates") or ())
    timing = Timing(cron, timezone, starts_at, fields.get("ends_at"), start, calendar, fields.get("holidays"))
    if paused_until := fields.get("paused_until"):
        after = max(after, paused_until - timedelta(seconds=1))
    try:
        upcoming = timing.upcoming(after, fields["count"])
    except CronError as error:
        raise ValidationError({"cron": str(error)}) from None
    return {"cron": cron, "cron_description": describe(cron), "timezone": timezone, "upcoming": upcoming}
