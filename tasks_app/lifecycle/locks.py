"""The one lock order: jobs first, by id."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from horus.core.db.compiled import compiled
from tasks_app.models import Job


def locked(jobs: QuerySet[Job]) -> QuerySet[Job]:
    return jobs.select_for_update(no_key=True, of=("self",)).order_by("pk")


def lock_jobs(ids: Iterable[UUID]) -> set[UUID]:
    """Lock the jobs until the transaction ends, and return those that still exist."""
    ids = list(ids)
    return {id for (id,) in _lock(ids)} if ids else set()


@compiled
def _lock(ids: Any) -> QuerySet[Any, Any]:
    return locked(Job.objects.filter(pk__among=ids)).values_list("pk")


def lock_free_jobs(ids: Iterable[UUID]) -> set[UUID]:
    """Lock those that nobody else has locked, and return them. It never waits, so it needs no order."""
    return {id for (id,) in _lock_free(list(ids))}


@compiled
def _lock_free(ids: Any) -> QuerySet[Any, Any]:
    return (
        Job.objects.filter(pk__among=ids).select_for_update(no_key=True, skip_locked=True).values_list("pk")
    )
