from django.db import models
from django.db.models import Q

from tasks_app.models import Job, Trigger


class InboxItem(models.Model):
    """An input that waits for its schedule. The transaction that makes its task deletes it."""

    # A constraint would fail the ending of one schedule's run because a follower was being deleted.
    job = models.ForeignKey(Job, models.CASCADE, related_name="inbox", db_index=False, db_constraint=False)
    trigger = models.CharField(max_length=10, choices=Trigger)
    input_json = models.TextField()
    size = models.PositiveIntegerField(help_text="Of the JSON, in bytes.")
    is_new = models.BooleanField(help_text="It came without the job's lock, and has yet to wake it.")
    created_at = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(name="inbox_in_order", fields=["job", "id"]),
            models.Index(name="new_inputs", fields=["id"], condition=Q(is_new=True)),
        ]

    def __str__(self) -> str:
        return f"Input {self.pk}"


class Receipt(models.Model):
    """Remembers a webhook's delivery, so that a repeat of it makes no second input."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="receipts", db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of the sender's id, or of an Idempotency-Key.")
    input_id = models.UUIDField()
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(name="one_receipt_per_key", fields=["job", "key"])]

    def __str__(self) -> str:
        return str(self.input_id)
