"""The last reports of a schedule, which its agent is shown so that it can say only what is new."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from horus.core.db import bulk
from horus.core.ids import new_id
from horus.core.text import as_text, cut
from tasks_app.lifecycle import Ended
from tasks_app.models import Job, Outcome, Report

MAX_CHARACTERS = 10_000


def keep_reports(ended: Sequence[Ended], now: datetime, **signal: Any) -> None:
    reports = [
        {
            "id": new_id(now),
            "job_id": end.run.job_id,
            "text": cut(as_text(end.result.output), MAX_CHARACTERS),
            "created_at": now,
        }
        for end in ended
        if end.run.remember and end.result.outcome == Outcome.REPORT and end.run.is_remembered
    ]
    if reports:
        bulk.insert(Report, reports)
        stored = Report.objects.filter(job__in=[report["job_id"] for report in reports])
        ranked = stored.annotate(rank=Window(RowNumber(), partition_by=F("job"), order_by="-pk"))
        forgotten = ranked.filter(rank__gt=F("job__remember")).values_list("pk", flat=True)
        Report.objects.filter(pk__in=list(forgotten)).delete()


def recall(job: Job) -> list[Report]:
    """Oldest first."""
    return list(job.reports.order_by("-pk")[: job.remember])[::-1]
