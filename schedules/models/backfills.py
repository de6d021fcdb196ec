from django.db import models

from schedules.triggers.clock.timing import Timing
from tasks_app.models import Job


class Backfill(models.Model):
    """A cursor over a schedule's past slots. The next backfill takes its place, with the next number."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="backfill")
    number = models.PositiveIntegerField()
    since = models.DateTimeField()
    until = models.DateTimeField()

    # The schedule's timing as it was, so that an edit changes neither which slots run nor how many.
    cron = models.CharField(max_length=500)
    timezone = models.CharField(max_length=64)
    counted_from = models.DateTimeField(null=True, blank=True)
    skip_dates = models.JSONField(default=list, blank=True)
    holidays = models.CharField(max_length=64, null=True, blank=True)

    slots = models.PositiveIntegerField()
    started = models.PositiveIntegerField(default=0, help_text="How many slots have a task.")
    next_slot = models.DateTimeField(null=True, blank=True, help_text="Empty once none is left to start.")
    failed = models.PositiveIntegerField(default=0)
    failed_slots = models.JSONField(default=list, blank=True, help_text="The first of them.")
    is_cancelled = models.BooleanField(default=False)
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.since} to {self.until}"

    @property
    def clock(self) -> Timing:
        calendar = tuple(self.skip_dates), self.holidays
        return Timing(self.cron, self.timezone, self.since, self.until, self.counted_from, *calendar)
