from collections.abc import Sequence
from typing import Any
from uuid import UUID

from horus.core import bulk
from schedules.models import Schedule
from tasks_app.delivery.renaming import renamed


def redirect_alerts(job_ids: Sequence[UUID], old: str, new: str, **signal: Any) -> None:
    lists = Schedule.objects.filter(job_id__among=job_ids).values_list("pk", "alert_to")
    bulk.update(Schedule, [{"job_id": id, "alert_to": renamed(to, old, new)} for id, to in lists if to])
