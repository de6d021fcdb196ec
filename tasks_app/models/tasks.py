import json
from typing import Any

from django.db import models
from django.db.models import Q

from horus.accounts.models import Account
from horus.core.db.constraints import one_of
from tasks_app.models.jobs import Job


class TaskStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    ERROR = "error"
    CANCELLED = "cancelled"


class Trigger(models.TextChoices):
    CRON = "cron"
    MANUAL = "manual"
    API = "api", "API"
    CHAT = "chat"
    DELIVERY = "delivery"
    WEBHOOK = "webhook"
    AFTER = "after", "After another"
    BACKFILL = "backfill"


# Their tasks wait where a slot would be dropped, as for a budget or a suspension.
NEVER_DROPPED = (Trigger.WEBHOOK, Trigger.AFTER, Trigger.BACKFILL)
# Beat makes their tasks, so disabling a schedule holds their retries.
AUTOMATIC_TRIGGERS = (Trigger.CRON, *NEVER_DROPPED)


class TaskKind(models.TextChoices):
    """Its target's kind, except that a delivery, which takes the callbacks' queue, is called what it is."""

    AGENT = "agent", "Agent"
    HTTP = "http", "Callback"
    TASK = "task", "Handler"
    DELIVERY = "delivery", "Delivery"


class SkipReason(models.TextChoices):
    MISSED = "missed"
    OVERLAP = "overlap"
    RESCHEDULED = "rescheduled"
    DISABLED = "disabled"
    SUSPENDED = "suspended"
    OWNER_UNAVAILABLE = "owner_unavailable"
    AWAITING_ANSWER = "awaiting_answer"
    BUDGET = "budget"


class Task(models.Model):
    """One unit of work that is owed, or, with `missed_slots`, the record of slots that were dropped."""

    UNFINISHED = (TaskStatus.PENDING, TaskStatus.RUNNING)

    id = models.UUIDField(primary_key=True, editable=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="tasks", db_index=False)
    # A copy of the job's, for lists. A constraint would lock the account's row for every task of a herd.
    owner = models.ForeignKey(
        Account, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    kind = models.CharField(max_length=10, choices=TaskKind)
    trigger = models.CharField(max_length=10, choices=Trigger)
    status = models.CharField(max_length=10, choices=TaskStatus, db_default=TaskStatus.PENDING)
    slot = models.DateTimeField(null=True, blank=True)
    backfill = models.PositiveIntegerField(
        db_default=0, help_text="Which of its schedule's backfills made it, counting from 1."
    )
    # JSON as text, which keeps the order of keys and the spelling of numbers.
    input_json = models.TextField(null=True, blank=True)
    message = models.TextField(
        blank=True, db_default="", help_text="What was said, in a conversation's turn."
    )
    parent_id = models.UUIDField(null=True, blank=True, help_text="The task that a delivery tells of.")
    trial = models.BooleanField(db_default=False, help_text="It sends nothing, and leaves memory alone.")
    trace_id = models.UUIDField(null=True, blank=True, help_text="Its latest run that started.")

    reason = models.CharField(max_length=20, choices=SkipReason, null=True, blank=True)
    budget = models.TextField(null=True, blank=True, help_text="For the reason `budget`, which one.")
    budget_lifts_at = models.DateTimeField(null=True, blank=True)
    last_slot = models.DateTimeField(null=True, blank=True)
    missed_slots = models.PositiveBigIntegerField(db_default=0)
    missed_slots_exact = models.BooleanField(db_default=True)

    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [
            one_of("task_status_is_known", "status", TaskStatus),
            # Tasks without a slot never collide. It also finds a job's tasks.
            models.UniqueConstraint(name="one_task_per_slot", fields=["job", "slot", "backfill"]),
        ]
        indexes = [
            models.Index(name="tasks_by_owner", fields=["owner", "id"]),
            models.Index(
                name="deliveries_by_age", fields=["created_at"], condition=Q(trigger=Trigger.DELIVERY)
            ),
            models.Index(
                name="deliveries_by_parent", fields=["parent_id"], condition=Q(parent_id__isnull=False)
            ),
            models.Index(name="one_offs_by_age", fields=["created_at"], condition=Q(trigger=Trigger.API)),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def input(self) -> Any:
        return json.loads(self.input_json or "null")
