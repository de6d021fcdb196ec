"""Entries: schedules that a program registers by name, as often as it likes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from horus.accounts import rights
from horus.accounts.models import Account, AccountKind, Tenant
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.text import clean
from schedules import operations
from schedules.inbox import chains
from schedules.inputs import EntryInput
from schedules.models import Schedule
from schedules.operations.edits import EditBatch
from schedules.triggers.clock.cron import warnings_about
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app import lifecycle
from tasks_app.models import Job, Origin
from tasks_app.targets.handler.target import check_handler

MAX_ENTRIES = 1000

_POLICY = {
    "catch_up_policy": CatchUp.ALL,
    "overlap": Overlap.WAIT,
    "max_attempts": None,
    "retry_delay_secs": 30,
    # An entry cannot say these, so registering it undoes any that were set on its schedule.
    **dict.fromkeys(
        ("starts_at", "ends_at", "skip_dates", "holidays", "webhook", "after", "gate", "deliver_to")
    ),
    "retry_backoff": 1.0,
}


def entries_of(actor: Account) -> QuerySet[Schedule]:
    if actor.kind == AccountKind.PERSON:
        raise PermissionDenied("Entries are for apps and operators. People use /api/schedules.")
    return operations.own_schedules(actor).filter(entry_cron__isnull=False)


def register(actor: Account, data: Any, *, prune: bool = False) -> list[str]:
    """Take one entry or a list, whole or not at all, and give any warnings. With `prune`, the others go."""
    existing = entries_of(actor)
    rights.require_scheduling(actor)
    entries = _checked(data)
    names = [entry["name"] for entry in entries]
    with transaction.atomic():
        # The apps of a tenant share one set of names.
        Tenant.objects.select_for_update(no_key=True).get(pk=actor.tenant_id)
        rights.lock(actor)
        touched = existing if prune else existing.filter(job__name__in=names)
        lifecycle.lock_jobs(chains.with_followers(list(touched.values_list("pk", flat=True))))
        if prune:
            operations.delete_owned(
                actor, list(existing.exclude(job__name__in=names).values_list("pk", flat=True))
            )
        stored = {schedule.job.name: schedule for schedule in existing.filter(job__name__in=names)}
        taken = _names_held(actor, [name for name in names if name not in stored])
        edits = EditBatch(actor)
        for position, entry in enumerate(entries):
            with _blamed_on(position if isinstance(data, list) else None):
                if entry["name"] in taken:
                    raise ValidationError(
                        {"name": f"{entry['name']} is held by another app, or by a schedule."}
                    )
                if entry["name"] in stored:
                    _check_target(actor, entry)
                    edits.edit(stored[entry["name"]], _as_schedule(entry))
                else:
                    edits.create(_as_schedule(entry))
        edits.save()
    return [f"{entry['name']}: {warning}" for entry in entries for warning in warnings_about(entry["cron"])]


@transaction.atomic
def cancel(actor: Account, name: str) -> bool:
    entries = entries_of(actor)
    rights.lock(actor)
    found = list(entries.filter(job__name=clean(name).strip()).values_list("pk", flat=True))
    operations.delete_owned(actor, found)
    return bool(found)


def _checked(data: Any) -> list[dict[str, Any]]:
    if not isinstance(data, list):
        return [EntryInput.check(data)]
    if len(data) > MAX_ENTRIES:
        raise ValidationError(f"A list may hold at most {MAX_ENTRIES} entries.")
    checker = EntryInput()
    entries: dict[str, dict[str, Any]] = {}
    for position, item in enumerate(data):
        with _blamed_on(position):
            entry = checker.run_validation(item)
            if entries.setdefault(entry["name"], entry) is not entry:
                raise ValidationError({"name": f"{entry['name']} is in the list twice."})
    return list(entries.values())


@contextmanager
def _blamed_on(position: int | None) -> Iterator[None]:
    try:
        yield
    except (ValidationError, PermissionDenied) as refusal:
        raise refusal if position is None else type(refusal)({str(position): refusal.detail}) from None


def _check_target(actor: Account, entry: Mapping[str, Any]) -> None:
    """An edit checks only what changes, but a deploy must not succeed with a target that cannot run."""
    if entry.get("task"):
        check_handler(entry["task"], actor, "task")
    else:
        rights.check_url(entry["handler_url"], actor, "handler_url")


def _names_held(actor: Account, names: list[str]) -> set[str]:
    holders = Account.objects.filter(tenant=actor.tenant_id).exclude(kind=AccountKind.PERSON)
    jobs = Job.objects.filter(origin=Origin.SCHEDULE, owner__in=holders, name__in=names)
    held = Q(owner=actor) | Q(owner__kind=AccountKind.APP) | Q(schedule__entry_cron__isnull=False)
    return set(jobs.filter(held).values_list("name", flat=True))


def _as_schedule(entry: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in entry.items() if name not in ("task", "handler_url", "payload")}
    if entry.get("task"):
        fields.update(task=entry["task"], payload=entry["payload"])
    else:
        fields.update(handler_url=entry["handler_url"], method=None, headers=None, body=None)
    return {**fields, **_POLICY, "entry_cron": entry["cron"]}
