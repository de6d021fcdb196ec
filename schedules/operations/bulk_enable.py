"""Enables or disables all of an account's schedules."""

from dataclasses import dataclass, field

from django.db import transaction

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core.errors import Refusal, explain
from schedules import operations
from schedules.operations.edits import EditBatch
from tasks_app import lifecycle

# Each is a transaction, short enough that beat and the workers hardly wait for it.
CHUNK = 250


@dataclass
class Switched:
    count: int = 0
    refused: list[str] = field(default_factory=list)


def switch_all(actor: Account, *, enabled: bool) -> Switched:
    """One that is refused does not stop the rest."""
    # Someone who has lost the right may still switch their schedules off.
    if enabled:
        rights.require_scheduling(actor)
    others = operations.own_schedules(actor).exclude(enabled=enabled, paused_until=None)
    ids = list(others.order_by("pk").values_list("pk", flat=True))
    switched = Switched()
    for start in range(0, len(ids), CHUNK):
        with transaction.atomic():
            rights.lock(actor)
            locked = lifecycle.lock_jobs(ids[start : start + CHUNK])
            edits = EditBatch(actor)
            for schedule in others.filter(pk__in=locked):
                schedule.job.owner = actor
                try:
                    edits.edit(schedule, {"enabled": enabled})
                    switched.count += 1
                except Refusal as refusal:
                    switched.refused.append(f"{schedule}: {explain(refusal)}")
            edits.save()
    return switched
