from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.db.models import Q

from horus.core.change_source import ChangeSource
from horus.core.db.constraints import one_of
from horus.core.db.encrypted_fields import EncryptedJSONField, EncryptedQueriesField
from schedules.triggers.clock.cron import CronError, describe
from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.clock.timing import NEVER, Timing
from tasks_app.models import Job

# Beats share the table by locking these.
PARTITIONS = 8


class Trouble(models.TextChoices):
    FAILING = "failing"
    MISSING = "missing", "Missing slots"
    BUDGET = "budget", "Out of budget"
    SUSPENDED = "suspended"


class Schedule(models.Model):
    """A job plus a clock. It has the job's id, and is changed only while the job's row is locked."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="schedule")
    cron = models.CharField(max_length=500)
    timezone = models.CharField(max_length=64)
    starts_at = models.DateTimeField(null=True, blank=True)
    ends_at = models.DateTimeField(null=True, blank=True)
    counted_from = models.DateTimeField(null=True, blank=True, help_text="For an interval, its start.")
    jitter_secs = models.PositiveIntegerField(default=0)
    offset_secs = models.PositiveIntegerField(default=0, help_text="Its own share of the jitter.")
    catch_up_policy = models.CharField(max_length=8, choices=CatchUp, default=CatchUp.COALESCE)
    overlap = models.CharField(max_length=4, choices=Overlap, default=Overlap.SKIP)
    enabled = models.BooleanField(default=True)
    suspended_reason = models.TextField(null=True, blank=True)
    alert_to = EncryptedQueriesField(null=True, blank=True)
    trouble = models.CharField(
        max_length=9,
        choices=Trouble,
        null=True,
        blank=True,
        help_text="What it last alerted of, until it recovers.",
    )
    troubled_at = models.DateTimeField(null=True, blank=True)
    applied_from = models.TextField(blank=True, help_text="The file whose `horus apply` made it.")
    templates = EncryptedJSONField(
        null=True, blank=True, help_text="Fields as a file wrote them with variables."
    )
    entry_cron = models.CharField(
        max_length=500, null=True, blank=True, help_text="For an entry, the expression as it was registered."
    )

    next_run_at = models.DateTimeField(help_text="The first slot that has been neither run nor dropped.")
    wake_at = models.DateTimeField(
        null=True,
        blank=True,
        help_text="When beat looks next; empty while it is disabled or waits to be free.",
    )
    owner_id = models.BigIntegerField(help_text="A copy of the job's, so that beat can pass over a herd.")
    partition = models.PositiveSmallIntegerField(default=0)
    needs_pruning = models.BooleanField(default=False)

    last_run_at = models.DateTimeField(null=True, blank=True)
    last_success_at = models.DateTimeField(null=True, blank=True)
    last_success_slot = models.DateTimeField(null=True, blank=True)
    last_trace_id = models.UUIDField(null=True, blank=True)
    failed_run_id = models.UUIDField(
        null=True, blank=True, help_text="Its latest failure since a success. The run may have been deleted."
    )
    updated_at = models.DateTimeField(auto_now=True)
    version = models.PositiveBigIntegerField(
        default=1, db_default=1, help_text="Goes up with each edit or suspension."
    )

    class Meta:
        constraints = [
            one_of("catch_up_policy_is_known", "catch_up_policy", CatchUp),
            one_of("overlap_is_known", "overlap", Overlap),
            models.CheckConstraint(name="partition_exists", condition=Q(partition__lt=PARTITIONS)),
        ]
        indexes = [
            models.Index(
                name="wakeful",
                fields=["partition", "wake_at", "owner_id"],
                condition=Q(wake_at__isnull=False),
            ),
            models.Index(name="unpruned", fields=["job"], condition=Q(needs_pruning=True)),
        ]

    def __str__(self) -> str:
        return self.job.name

    @property
    def id(self) -> UUID:
        return self.job_id

    @property
    def etag(self) -> str:
        return f'"{self.version}"'

    @property
    def clock(self) -> Timing:
        return Timing(self.cron, self.timezone, self.starts_at, self.ends_at, self.counted_from)

    @property
    def offset(self) -> timedelta:
        return timedelta(seconds=self.offset_secs)

    @property
    def next_fire_at(self) -> datetime | None:
        """Its next slot with its jitter, or None once it has ended."""
        return None if self.next_run_at == NEVER else self.next_run_at + self.offset

    # A row whose timing was broken behind Horus's back must still be listed, so that it can be mended.

    @property
    def cron_description(self) -> str:
        try:
            return describe(self.cron)
        except CronError as error:
            return str(error)

    def upcoming(self, now: datetime) -> list[datetime]:
        after = max(now - self.offset, self.next_run_at - timedelta(seconds=1))
        try:
            return [slot + self.offset for slot in self.clock.upcoming(after, 3)] if self.enabled else []
        except CronError:
            return []


class Action(models.TextChoices):
    CREATED = "created"
    CHANGED = "changed"
    PAUSED = "paused"
    RESUMED = "resumed"
    DELETED = "deleted"


class Change(models.Model):
    """Who changed a schedule, and how. It names fields without their values, which may be secret."""

    id = models.UUIDField(primary_key=True, editable=False)
    schedule_id = models.UUIDField(db_index=True)
    schedule_name = models.CharField(max_length=200)
    owner_id = models.BigIntegerField(
        null=True, blank=True, db_index=True, help_text="The schedule's, with whom this is erased."
    )
    actor = models.CharField(max_length=500)
    operator = models.CharField(
        max_length=500, blank=True, db_default="", help_text="Who acted as the actor, with Horus-Account."
    )
    way = models.CharField("way in", max_length=10, choices=ChangeSource)
    action = models.CharField(max_length=7, choices=Action)
    fields = models.JSONField(default=list, blank=True)
    created_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"{self.who} {self.action} {self.schedule_name}"

    @property
    def who(self) -> str:
        return f"{self.operator} as {self.actor}" if self.operator else self.actor


class ClockMark(models.Model):
    """One row: the latest time that a beat has read from the database's clock, to half a minute."""

    latest = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.latest)


class ClockGap(models.Model):
    """A stretch of time that no beat saw, because none was running or because the clock jumped over it."""

    since = models.DateTimeField()
    until = models.DateTimeField()
    returned_at = models.DateTimeField(null=True, blank=True, help_text="When the clock came back into it.")

    def __str__(self) -> str:
        return f"{self.since} to {self.until}"
