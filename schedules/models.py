from datetime import datetime
from uuid import UUID

from django.db import models
from django.db.models import Q

from horus.core.choices import only
from schedules.cron import Clock, CronError, describe
from schedules.policies import CatchUp, Overlap
from tasks_app.models import Job

# Beats share the table by locking these.
PARTITIONS = 8


class Schedule(models.Model):
    """A job plus a clock. It has the job's id, and is changed only while the job's row is locked."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="schedule")
    cron = models.CharField(max_length=500)
    timezone = models.CharField(max_length=64)
    catch_up_policy = models.CharField(max_length=8, choices=CatchUp, default=CatchUp.COALESCE)
    overlap = models.CharField(max_length=4, choices=Overlap, default=Overlap.SKIP)
    enabled = models.BooleanField(default=True)
    suspended_reason = models.TextField(null=True, blank=True)
    entry_cron = models.CharField(
        max_length=500, null=True, blank=True, help_text="For an entry, the expression as it was registered."
    )

    next_run_at = models.DateTimeField(help_text="The first slot that has been neither run nor dropped.")
    wake_at = models.DateTimeField(
        null=True,
        blank=True,
        help_text="When beat looks next; empty while it is disabled or waits to be free.",
    )
    partition = models.PositiveSmallIntegerField(default=0)
    needs_pruning = models.BooleanField(default=False)

    last_run_at = models.DateTimeField(null=True, blank=True)
    last_success_at = models.DateTimeField(null=True, blank=True)
    last_success_slot = models.DateTimeField(null=True, blank=True)
    last_trace_id = models.UUIDField(null=True, blank=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            only("catch_up_policy_is_known", "catch_up_policy", CatchUp),
            only("overlap_is_known", "overlap", Overlap),
            models.CheckConstraint(name="partition_exists", condition=Q(partition__lt=PARTITIONS)),
        ]
        indexes = [
            models.Index(name="wakeful", fields=["partition", "wake_at"], condition=Q(wake_at__isnull=False)),
            models.Index(name="unpruned", fields=["job"], condition=Q(needs_pruning=True)),
        ]

    def __str__(self) -> str:
        return self.job.name

    @property
    def id(self) -> UUID:
        return self.job_id

    @property
    def clock(self) -> Clock:
        return Clock.of(self.cron, self.timezone)

    # A row whose timing was broken behind Horus's back must still be listed, so that it can be mended.

    @property
    def cron_description(self) -> str:
        try:
            return describe(self.cron)
        except CronError as error:
            return str(error)

    def upcoming(self, now: datetime) -> list[datetime]:
        try:
            return self.clock.upcoming(now, 3) if self.enabled else []
        except CronError:
            return []
