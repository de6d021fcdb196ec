from datetime import timedelta

from django.utils import timezone

import horus
from schedules.models import Booking, Lesson


@horus.task("release-unpaid", cron="0 3 * * *", timezone="Europe/Oslo", payload={"hours": 24})
def release_unpaid(ctx: horus.Context, payload):
    cutoff = timezone.now() - timedelta(hours=payload["hours"])
    released, _ = Booking.objects.filter(paid=False, made_at__lt=cutoff).delete()
    return {"released": released}


@horus.tool(repeatable=True)
def free_places(lesson: str) -> int:
    """How many places a lesson has left.

    Args:
        lesson: Its name, such as yoga.
    """
    found = Lesson.objects.get(name=lesson)
    return found.places - found.bookings.count()
