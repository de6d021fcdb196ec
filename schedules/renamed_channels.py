from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import F

from horus.core.db import bulk
from schedules.models import Schedule
from tasks_app.targets.delivery.renaming import renamed


def revise_schedules(job_ids: Sequence[UUID], old: str, new: str, **signal: Any) -> None:
    """The rename is an edit of each of these schedules, whichever of its lists names the channel."""
    schedules = Schedule.objects.filter(job_id__among=job_ids)
    schedules.update(version=F("version") + 1)
    lists = schedules.values_list("pk", "alert_to")
    bulk.update(Schedule, [{"job_id": id, "alert_to": renamed(to, old, new)} for id, to in lists if to])
