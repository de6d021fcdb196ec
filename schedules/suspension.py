"""A suspended schedule is one that Horus has disabled, with the reason. Enabling it lifts that."""

import logging
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from django.db.models import F

from horus.core.db import bulk
from horus.core.text import one_line
from schedules import alerts
from schedules.models import Schedule, Trouble
from tasks_app import lifecycle
from tasks_app.events import raising
from tasks_app.models import Job

logger = logging.getLogger(__name__)


def suspend(reasons: Mapping[UUID, str], now: datetime) -> None:
    """The schedules' jobs must be locked."""
    if not reasons:
        return
    # One that is refused again, as by a run-now, is not news.
    newly = Job.objects.filter(pk__among=list(reasons), schedule__suspended_reason=None)
    raising.of_suspensions(newly, reasons, now)
    stopped = {"enabled": False, "paused_until": None, "wake_at": None, "updated_at": now}
    bulk.update(Schedule, [{"job_id": id, "suspended_reason": why, **stopped} for id, why in reasons.items()])
    Schedule.objects.filter(job__among=list(reasons)).update(version=F("version") + 1)
    lifecycle.hold(list(reasons))
    alerts.announce((alerts.Alert(id, Trouble.SUSPENDED, why) for id, why in reasons.items()), now)
    for id, why in reasons.items():
        logger.warning("Suspended schedule %s: %s", id, one_line(why), extra={"schedule_id": id})
