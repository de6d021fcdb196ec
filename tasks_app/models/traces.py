from django.db import models

from tasks_app.models.runs import Run
from tasks_app.models.tasks import Task

# As much of a model's name as an index can always hold. SQLite would not match a length sent as a parameter.
MODEL_PREFIX_CHARACTERS = 200
MODEL_PREFIX = models.Func("model", template=f"SUBSTR(%(expressions)s, 1, {MODEL_PREFIX_CHARACTERS})")


class StepType(models.TextChoices):
    MODEL = "model"
    TOOL = "tool"
    HTTP = "http", "HTTP"
    HANDLER = "handler"
    LOG = "log"


class Step(models.Model):
    """One thing that happened in a run. A trace is a run seen through its steps."""

    id = models.UUIDField(primary_key=True, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="steps")
    type = models.CharField(max_length=10, choices=StepType)
    name = models.TextField()
    started_at = models.DateTimeField()
    duration_ms = models.PositiveIntegerField(default=0)
    input = models.JSONField(null=True, blank=True)
    output = models.JSONField(null=True, blank=True)
    error = models.TextField(null=True, blank=True)

    class Meta:
        verbose_name = "trace step"

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class Usage(models.Model):
    """Tokens and cost of one model call. It holds plain ids and names, so it outlives what they name."""

    id = models.UUIDField(primary_key=True, editable=False)
    run_id = models.UUIDField(db_index=True)
    schedule_id = models.UUIDField(null=True, blank=True)
    schedule_name = models.CharField(max_length=200, blank=True)
    owner_id = models.BigIntegerField()
    owner_name = models.CharField(max_length=500)
    tenant_id = models.BigIntegerField()
    agent = models.CharField(max_length=200)
    model = models.TextField()
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)
    cache_read_tokens = models.PositiveBigIntegerField(default=0)
    cache_write_tokens = models.PositiveBigIntegerField(default=0)
    cost_usd = models.DecimalField(
        max_digits=18, decimal_places=10, null=True, blank=True, help_text="Empty where the price is unknown."
    )
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        verbose_name_plural = "usage"
        indexes = [
            models.Index(name="usage_by_schedule", fields=["schedule_id", "created_at"]),
            models.Index(name="usage_by_owner", fields=["owner_id", "created_at"]),
            models.Index(name="usage_by_tenant", fields=["tenant_id", "created_at"]),
            models.Index("tenant_id", "agent", MODEL_PREFIX, "created_at", name="usage_by_model"),
        ]

    def __str__(self) -> str:
        return f"{self.model} for {self.owner_name}"


class Reservation(models.Model):
    """The most that a model call in flight is likely to cost. The call's usage takes its place and its id.

    One that outlives its call is written off. It counts as spent, for the provider may have billed it.
    """

    id = models.UUIDField(primary_key=True, editable=False)
    run_id = models.UUIDField()
    forfeited = models.BooleanField(default=False, help_text="Its call was given up, or reported no usage.")
    totalled = models.BooleanField(db_default=False, help_text="The totals hold it, as written off.")
    schedule_id = models.UUIDField(null=True, blank=True)
    owner_id = models.BigIntegerField()
    tenant_id = models.BigIntegerField()
    cost_usd = models.DecimalField(max_digits=18, decimal_places=10)
    created_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [
            models.Index(
                name="untotalled_reservations", fields=["run_id"], condition=models.Q(totalled=False)
            )
        ]

    def __str__(self) -> str:
        return f"for run {self.run_id}"


class RecordedCall(models.Model):
    """A reply to a metered handler, kept so that a retry after a crash need not pay for it again."""

    # That of its usage. They sort in the order of the calls.
    id = models.UUIDField(primary_key=True, editable=False)
    task = models.ForeignKey(Task, models.CASCADE, related_name="recorded_calls")
    request_digest = models.CharField(max_length=64)
    content_type = models.TextField()
    body = models.BinaryField()

    def __str__(self) -> str:
        return f"for task {self.task_id}"


class Total(models.Model):
    """One holder's usage and write-offs on one day. Only `tasks_app.spending.ledger` changes it."""

    pk = models.CompositePrimaryKey("holder", "day")
    holder = models.CharField(
        max_length=50, help_text="A tenant, an account, a schedule or a run, with its id."
    )
    day = models.DateField(help_text="In UTC. A run has one row, on the calendar's last day.")
    spent_usd = models.DecimalField(max_digits=28, decimal_places=10)
    written_off_usd = models.DecimalField(max_digits=28, decimal_places=10)
    unpriced_calls = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.holder} on {self.day}"
