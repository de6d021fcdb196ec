from django.db import models

from horus.accounts.models import Account
from horus.core.db.encrypted_fields import EncryptedTextField
from horus.core.ids import new_id
from horus.core.outbound.signing import new_secret


class EventType(models.TextChoices):
    TASK_COMPLETED = "task.completed"
    TASK_FAILED = "task.failed"
    TASK_CANCELLED = "task.cancelled"
    RUN_PAUSED = "run.paused"
    SLOTS_SKIPPED = "slots.skipped"
    SCHEDULE_SUSPENDED = "schedule.suspended"
    BUDGET_REACHED = "budget.reached"


class Subscription(models.Model):
    """A URL that is sent events: everyone's if its owner is an operator, and an app's own otherwise."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Account, models.CASCADE, related_name="subscriptions")
    url = EncryptedTextField("URL")
    types = models.JSONField()
    secret = EncryptedTextField(default=new_secret)
    created_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.id)


class SentEvent(models.Model):
    """Marks an event that can be raised many times as queued for one subscription. It holds no text."""

    id = models.UUIDField(primary_key=True, editable=False)
    key = models.UUIDField(unique=True, help_text="Made of the event's id and the subscription's.")
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return str(self.key)
