"""What the schedule form shows under the expression while it is typed."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from horus.core import clock
from horus.core.errors import Refusal, errors_by_field
from schedules import operations
from schedules.models import Schedule
from schedules.triggers.clock.cron import warnings_about, zone
from schedules.triggers.clock.cron.intervals import is_interval

COUNT = 3


def view(request: HttpRequest) -> HttpResponse:
    data: dict[str, Any] = {name: text for name in ("cron", "timezone") if (text := request.GET.get(name))}
    data |= {name: f"{text}Z" for name in ("starts_at", "ends_at") if (text := request.GET.get(name))}
    if "cron" not in data:
        return HttpResponse("Type an expression to see when it fires.")
    try:
        found = operations.preview({**data, "count": COUNT})
        # A stored interval without a start is counted from its creation.
        if is_interval(found["cron"]) and (created_at := _created_at(request.GET.get("schedule", ""))):
            found = operations.preview({"starts_at": created_at, **data, "count": COUNT})
    except Refusal as refusal:
        problem = " ".join(message for each in errors_by_field(refusal).values() for message in each)
        return render(request, "console/preview.html", {"problem": problem})
    context = {
        "words": found["cron_description"],
        "warnings": warnings_about(found["cron"]),
        "upcoming": found["upcoming"],
        "zone": zone(found["timezone"]),
    }
    return render(request, "console/preview.html", context)


def _created_at(id: str) -> str | None:
    with suppress(ValueError, Schedule.DoesNotExist):
        return clock.iso(Schedule.objects.get(pk=UUID(id)).job.created_at)
    return None
