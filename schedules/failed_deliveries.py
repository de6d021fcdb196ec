"""Which of a page of schedules' destinations did not get their latest message, in one statement."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Subquery, UUIDField

from horus.core import encryption
from horus.core.outbound.rules import mask
from schedules.models import Schedule
from tasks_app.models import Run, Task, TaskStatus


class FailedDelivery(NamedTuple):
    task_id: UUID
    to: str
    at: datetime
    error: str | None


def failed_deliveries(schedules: Sequence[Schedule]) -> dict[UUID, list[FailedDelivery]]:
    """A failure stands until a later message arrives there, or the schedule no longer sends there."""
    # A delivery's description is all that names its destination without encryption.
    destinations = {
        (schedule.id, f"To {mask(to)}"): mask(to)
        for schedule in schedules
        for stored in (schedule.job.deliver_to, schedule.alert_to)
        for to in encryption.shown(stored or [])
    }
    if not destinations:
        return {}
    arrived_since = Task.objects.filter(
        parent_id__in=Task.objects.filter(job=OuterRef(OuterRef("schedule"))).values("pk"),
        job__description=OuterRef("job__description"),
        status=TaskStatus.COMPLETED,
        pk__gt=OuterRef("pk"),
    )
    parents = Task.objects.filter(job__among={id for id, _ in destinations})
    rows = (
        Task.objects.filter(parent_id__in=parents.values("pk"), status=TaskStatus.ERROR)
        .annotate(
            schedule=Subquery(Task.objects.filter(pk=OuterRef("parent_id")).values("job"), UUIDField()),
            error=Subquery(Run.objects.filter(pk=OuterRef("trace_id")).values("error")),
        )
        .exclude(Exists(arrived_since))
        .order_by("-pk")
        .values_list("schedule", "job__description", "pk", "updated_at", "error")
    )
    found = defaultdict(list)
    for schedule_id, description, task_id, at, error in rows:
        if to := destinations.pop((schedule_id, description), None):
            found[schedule_id].append(FailedDelivery(task_id, to, at, error))
    return found
