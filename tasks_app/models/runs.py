from datetime import UTC, datetime
from uuid import UUID, uuid5

from django.db import models
from django.db.models import Q

from horus.accounts.models import Account
from horus.core.db.constraints import one_of
from tasks_app.models.jobs import Job, Kind
from tasks_app.models.tasks import Task


class RunStatus(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


# Spelled with OR because SQLite does not match an IN list of parameters to a partial index.
ACTIVE = Q(status=RunStatus.QUEUED) | Q(status=RunStatus.RUNNING)


class Stage(models.TextChoices):
    """Where a queued run stands. Each stage has a partial index, so dispatch reads only what it can move."""

    WAITING = "waiting", "Waiting for its time"
    HELD = "held", "Held by its disabled schedule"
    CAPPED = "capped", "Waiting for its agent or host to have room"
    PARKED = "parked", "Waiting for its provider, for room under a budget, or for a worker that has its code"
    READY = "ready", "Ready for a worker"
    SENT = "sent", "Sent to the broker"


class Outcome(models.TextChoices):
    REPORT = "report"
    NOTHING = "nothing"
    FAILED = "failed"


class Awaiting(models.TextChoices):
    ANSWER = "answer"
    APPROVAL = "approval"


class WaitingFor(models.TextChoices):
    PROVIDER = "provider"
    BUDGET = "budget"


def question_id_of(run_id: UUID, paused_at: datetime) -> UUID:
    """Names one pause of one run. Links carry it, so the recipe must not change."""
    return uuid5(run_id, paused_at.astimezone(UTC).isoformat())


class Run(models.Model):
    """One attempt at a task. Only `tasks_app.lifecycle` changes its state."""

    UNFINISHED = (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.PAUSED)

    id = models.UUIDField(primary_key=True, editable=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="runs")
    # Copies of the task's, which already guards them with its constraints.
    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="runs", db_index=False, db_constraint=False)
    owner = models.ForeignKey(
        Account, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    kind = models.CharField(max_length=10, choices=Kind)
    attempt = models.PositiveIntegerField(db_default=1)
    status = models.CharField(max_length=12, choices=RunStatus, db_default=RunStatus.QUEUED)

    stage = models.CharField(max_length=7, choices=Stage, null=True, blank=True)
    due_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True, blank=True)

    lease = models.UUIDField(null=True, blank=True, help_text="The worker process that runs it, or ran it.")
    deadline = models.DateTimeField(null=True, blank=True)
    cancel_requested = models.BooleanField(db_default=False)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)
    worked_ms = models.PositiveIntegerField(db_default=0)
    resumes = models.PositiveIntegerField(
        db_default=0, help_text="How often it went on after losing its worker."
    )
    resumes_left = models.PositiveSmallIntegerField(
        null=True, blank=True, help_text="Until it finishes another step. Empty if it cannot resume."
    )
    waiting_for = models.CharField(max_length=8, choices=WaitingFor, null=True, blank=True)
    waiting_since = models.DateTimeField(null=True, blank=True)
    provider_wait_ms = models.PositiveBigIntegerField(
        db_default=0, help_text="How long it waited for providers before its present wait."
    )
    parked_until = models.DateTimeField(null=True, blank=True, help_text="Unless it is recalled sooner.")

    request = models.TextField(null=True, blank=True, help_text="A callback's method and masked URL.")
    outcome = models.CharField(max_length=7, choices=Outcome, null=True, blank=True)
    output = models.JSONField(null=True, blank=True)
    error = models.TextField(null=True, blank=True)

    thread_id = models.UUIDField(null=True, blank=True)
    question = models.TextField(null=True, blank=True)
    awaiting = models.CharField(max_length=8, choices=Awaiting, null=True, blank=True)
    paused_at = models.DateTimeField(null=True, blank=True)
    answer = models.JSONField(null=True, blank=True)
    checkpoint = models.JSONField(null=True, blank=True, help_text="What its executor needs to go on.")

    class Meta:
        constraints = [
            one_of("run_status_is_known", "status", RunStatus),
            models.UniqueConstraint(name="one_active_run_per_job", fields=["job"], condition=ACTIVE),
        ]
        indexes = [
            models.Index(name="runs_by_owner", fields=["owner", "id"]),
            models.Index(name="waiting_runs", fields=["due_at"], condition=Q(stage=Stage.WAITING)),
            models.Index(name="ready_runs", fields=["kind", "owner", "id"], condition=Q(stage=Stage.READY)),
            models.Index(name="capped_runs", fields=["id"], condition=Q(stage=Stage.CAPPED)),
            models.Index(name="parked_runs", fields=["parked_until"], condition=Q(stage=Stage.PARKED)),
            models.Index(name="sent_runs", fields=["sent_at"], condition=Q(stage=Stage.SENT)),
            models.Index(name="running_runs", fields=["lease"], condition=Q(status=RunStatus.RUNNING)),
            models.Index(name="paused_runs", fields=["job"], condition=Q(status=RunStatus.PAUSED)),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def trace_id(self) -> UUID | None:
        return self.id if self.started_at else None

    @property
    def question_id(self) -> UUID | None:
        if self.status != RunStatus.PAUSED or self.paused_at is None:
            return None
        return question_id_of(self.id, self.paused_at)
