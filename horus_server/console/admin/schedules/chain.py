"""The schedules that come before and after one, and those that could come before it."""

from typing import Any

from django.http import HttpRequest, JsonResponse

from horus_server.console.admin.schedules import health
from horus_server.console.admin.schedules.form import being_edited
from horus_server.console.screens import actor
from schedules.models import Schedule
from tasks_app.models import Job, Origin

LEADERS_SHOWN, FOLLOWERS_SHOWN, NAMES_OFFERED = 5, 20, 50


def around(schedule: Schedule) -> dict[str, Any] | None:
    """Its nearest leaders, itself and its own followers, each with its first flag and its depth."""
    schedules = Schedule.objects.select_related("job__owner__tenant", "after")
    line = [schedule]
    while (
        len(line) <= LEADERS_SHOWN and line[0].after_id and (found := schedules.filter(pk=line[0].after_id))
    ):
        line.insert(0, found[0])
    followers = sorted(schedules.filter(after=schedule.pk)[: FOLLOWERS_SHOWN + 1], key=str)
    members = [*enumerate(line), *((len(line), each) for each in followers[:FOLLOWERS_SHOWN])]
    if len(members) == 1:
        return None
    troubles = health.troubles([each for _, each in members])
    return {
        "members": [(each, health.flags(each, troubles[each.pk])[0], depth) for depth, each in members],
        "has_more": len(followers) > FOLLOWERS_SHOWN,
    }


def leaders_view(request: HttpRequest) -> JsonResponse:
    """The owner's first names, and those from what is typed on. The browser picks out the ones that match.

    Both are read in the order of an index, so an owner of 100,000 costs no more than any other.
    """
    schedule, typed = being_edited(request), request.POST.get("after", "").replace("\0", "")
    jobs = Job.objects.filter(owner=schedule.owner_id if schedule else actor(request), origin=Origin.SCHEDULE)
    names = (
        (jobs.exclude(pk=schedule.pk) if schedule else jobs).order_by("name").values_list("name", flat=True)
    )
    offered = [*names.filter(name__gte=typed)[:NAMES_OFFERED], *names[:NAMES_OFFERED]]
    return JsonResponse(list(dict.fromkeys(offered)), safe=False)
