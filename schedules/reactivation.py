"""Brings back the schedules whose pause is over, or whose tenant is active again."""

import time
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from horus.accounts.models import Tenant
from horus.core import clock
from schedules.models import Schedule
from schedules.operations.bulk_enable import CHUNK
from schedules.operations.edits import EditBatch
from tasks_app import lifecycle

FOUND_AT_ONCE = 10_000


def resume_first(tenant: Tenant, **signal: Any) -> None:
    """For most tenants that is all of them. Beat's upkeep sees to the rest."""
    _resume(tenant, _ids(tenant, CHUNK))


def resume_rest(until: float) -> None:
    for tenant in Tenant.objects.filter(reactivated_at__isnull=False):
        ids = _ids(tenant, FOUND_AT_ONCE)
        for start in range(0, len(ids), CHUNK):
            _resume(tenant, ids[start : start + CHUNK])
            if time.monotonic() >= until:
                return
        # A run that was refused just before the reactivation can suspend its schedule just after it.
        settled_by = clock.now() - timedelta(seconds=settings.SCHEDULE_CLAIM_SECONDS)
        if not ids:
            Tenant.objects.filter(pk=tenant.pk, reactivated_at__lt=settled_by).update(reactivated_at=None)


def _suspended(tenant: Tenant) -> QuerySet[Schedule]:
    return Schedule.objects.filter(
        job__owner__tenant=tenant, job__owner__tenant__is_active=True, suspended_reason=tenant.inactive_reason
    )


def _ids(tenant: Tenant, limit: int) -> list[UUID]:
    return list(_suspended(tenant).values_list("pk", flat=True)[:limit])


@transaction.atomic
def _resume(tenant: Tenant, ids: list[UUID]) -> None:
    locked = lifecycle.lock_jobs(ids)
    resume(_suspended(tenant).filter(pk__in=locked))


def resume(locked: QuerySet[Schedule]) -> None:
    if schedules := list(locked.select_related("job__owner")):
        # This is nobody's edit, so the record of changes gets no entry.
        edits = EditBatch(schedules[0].job.owner)
        for schedule in schedules:
            edits.resume(schedule)
        edits.save()
