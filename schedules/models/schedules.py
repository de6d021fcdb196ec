from datetime import datetime, timedelta
from functools import lru_cache
from uuid import UUID

from django.db import models
from django.db.models import Q

from horus.core.db.constraints import one_of
from horus.core.db.encrypted_fields import EncryptedJSONField, EncryptedQueriesField, EncryptedTextField
from horus.core.links import link
from schedules.triggers.clock.cron import CronError, describe
from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.clock.timing import NEVER, Timing
from schedules.triggers.webhook.signatures import Scheme
from tasks_app.models import Job

# Beats share the table by locking these.
PARTITIONS = 8

_SECOND = timedelta(seconds=1)


class Trouble(models.TextChoices):
    FAILING = "failing"
    MISSING = "missing", "Missing slots"
    BUDGET = "budget", "Out of budget"
    SUSPENDED = "suspended"
    FULL = "full", "Inbox full"


class AfterOn(models.TextChoices):
    SUCCESS = "success", "succeeds"
    FAILURE = "failure", "fails"
    ALWAYS = "always", "ends"


def wake_time(next_run_at: datetime, offset: timedelta, pending_at: datetime | None) -> datetime | None:
    """When beat must look at a schedule that is enabled and free."""
    return min(
        filter(None, (None if next_run_at == NEVER else next_run_at + offset, pending_at)), default=None
    )


class Schedule(models.Model):
    """A job plus its triggers. It has the job's id, and is changed only while the job's row is locked."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="schedule")
    cron = models.CharField(max_length=500, blank=True, help_text="Empty if it has no clock.")
    timezone = models.CharField(max_length=64)
    starts_at = models.DateTimeField(null=True, blank=True)
    ends_at = models.DateTimeField(null=True, blank=True)
    counted_from = models.DateTimeField(null=True, blank=True, help_text="For an interval, its start.")
    skip_dates = models.JSONField(null=True, blank=True)
    holidays = models.CharField(max_length=64, null=True, blank=True)
    jitter_secs = models.PositiveIntegerField(default=0)
    offset_secs = models.PositiveIntegerField(default=0, help_text="Its own share of the jitter.")
    catch_up_policy = models.CharField(max_length=8, choices=CatchUp, default=CatchUp.COALESCE)
    overlap = models.CharField(max_length=4, choices=Overlap, default=Overlap.SKIP)

    webhook = models.CharField(max_length=8, choices=Scheme, null=True, blank=True)
    webhook_secret = EncryptedTextField(null=True, blank=True)
    # Deleting a schedule clears this in its followers, under their own locks.
    after = models.ForeignKey(
        Job,
        models.DO_NOTHING,
        null=True,
        blank=True,
        related_name="followers",
        db_index=False,
        db_constraint=False,
    )
    after_on = models.CharField(
        max_length=7, choices=AfterOn, default=AfterOn.SUCCESS, db_default=AfterOn.SUCCESS
    )
    batch_secs = models.PositiveIntegerField(default=0, db_default=0)

    enabled = models.BooleanField(default=True)
    paused_until = models.DateTimeField(null=True, blank=True)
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
    pending_at = models.DateTimeField(
        null=True, blank=True, help_text="When an input or a slot of its backfill may next start."
    )
    delayed_until = models.DateTimeField(
        null=True, blank=True, help_text="A backfill delayed the slots up to this time, so each of them runs."
    )
    owner_id = models.BigIntegerField(help_text="A copy of the job's, so that beat can pass over a herd.")
    partition = models.PositiveSmallIntegerField(default=0)
    needs_pruning = models.BooleanField(default=False)

    last_run_at = models.DateTimeField(null=True, blank=True)
    last_input_at = models.DateTimeField(null=True, blank=True, help_text="When inputs last made a task.")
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

    # Known only to the edit that generated it.
    new_webhook_secret: str | None = None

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
            models.Index(name="followers", fields=["after"], condition=Q(after__isnull=False)),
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
        return Timing.of(self)

    @property
    def offset(self) -> timedelta:
        return timedelta(seconds=self.offset_secs)

    @property
    def next_fire_at(self) -> datetime | None:
        """Its next slot with its jitter, or None if it has none."""
        if self.paused_until:
            return next(iter(self.upcoming(self.paused_until - _SECOND)), None)
        return None if self.next_run_at == NEVER else self.next_run_at + self.offset

    def arm(self) -> None:
        """Work out when beat must look at it next."""
        awake = wake_time(self.next_run_at, self.offset, self.pending_at)
        self.wake_at = awake if self.enabled else self.paused_until

    @property
    def webhook_url(self) -> str | None:
        return link(f"/api/hooks/{self.id}") if self.webhook else None

    @property
    def triggers_description(self) -> str:
        """All that starts it, in words."""
        triggers = [
            self.cron and self.cron_description,
            self.webhook and "when its webhook is called",
            f"after {self.after.name} {AfterOn(self.after_on).label}" if self.after else None,
        ]
        words = ", and ".join(filter(None, triggers)) or "only by hand"
        return words[0].upper() + words[1:]

    # A row whose timing was broken behind Horus's back must still be listed, so that it can be mended.

    @property
    def cron_description(self) -> str:
        try:
            return describe(self.cron) if self.cron else self.triggers_description
        except CronError as error:
            return str(error)

    def upcoming(self, now: datetime) -> list[datetime]:
        if not (self.enabled or self.paused_until):
            return []
        first = max(self.next_run_at, self.paused_until or self.next_run_at)
        try:
            slots = _next_slots(self.clock, max(now - self.offset, first - _SECOND))
        except CronError:
            return []
        return [slot + self.offset for slot in slots]


# Schedules without jitter often have the same slots as others on their page.
@lru_cache(maxsize=32)
def _next_slots(timing: Timing, after: datetime) -> tuple[datetime, ...]:
    return tuple(timing.upcoming(after, 3))
