"""What the schedule form shows under the expression while it is typed."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from horus.core import clock
from horus.core.errors import Refusal, errors_by_field
from horus_server.console import fields
from horus_server.console.admin.schedules.form import being_edited
from horus_server.console.screens import actor
from schedules import operations
from schedules.triggers.clock.cron import warnings_about, zone
from schedules.triggers.clock.cron.intervals import is_interval

COUNT = 3


def view(request: HttpRequest) -> HttpResponse:
    # The form posts, since a year of days off is too long for an address.
    typed = request.POST or request.GET
    data: dict[str, Any] = {
        name: text for name in ("cron", "timezone", "holidays") if (text := typed.get(name))
    }
    data |= {
        name: f"{text}Z" for name in ("starts_at", "ends_at", "paused_until") if (text := typed.get(name))
    }
    data |= {"skip_dates": fields.Lines().to_python(typed.get("skip_dates")), "count": COUNT}
    if "cron" not in data:
        return HttpResponse("Type an expression to see when it fires.")
    schedule = being_edited(request)
    owner = schedule.job.owner if schedule else actor(request)
    try:
        found = operations.preview(data, owner)
        # A stored interval without a start is counted from its creation.
        if schedule and is_interval(found["cron"]):
            found = operations.preview({"starts_at": clock.iso(schedule.job.created_at), **data}, owner)
    except Refusal as refusal:
        problem = " ".join(message for each in errors_by_field(refusal).values() for message in each)
        return render(request, "console/preview.html", {"problem": problem})
    context = {
        "words": found["cron_description"],
        "warnings": warnings_about(found["cron"]),
        "upcoming": found["upcoming"],
        "zone": zone(found["timezone"]),
        "has_jitter": typed.get("jitter_secs", "").strip("0"),
    }
    return render(request, "console/preview.html", context)
