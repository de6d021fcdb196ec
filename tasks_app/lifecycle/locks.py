"""The one lock order: jobs first, by id."""

from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet

from tasks_app.models import Job


def locked(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.select_for_update(no_key=True, of=("self",)).order_by("pk")


def lock_jobs(ids: Iterable[UUID]) -> set[UUID]:
    """Lock the jobs until the transaction ends, and return those that still exist."""
    return set(locked(Job.objects.filter(pk__among=list(ids))).values_list("pk", flat=True))
