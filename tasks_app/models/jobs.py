from uuid import UUID

from django.db import models
from django.db.models import Q

from horus.accounts.models import Account, Budgeted
from horus.core import money
from horus.core.db.constraints import one_of
from horus.core.db.encrypted_fields import EncryptedJSONField, EncryptedQueriesField, EncryptedQueryField
from horus.core.ids import new_id


class Kind(models.TextChoices):
    """Of a target, or an event on its way to a subscription. Each has a queue of its name."""

    AGENT = "agent", "Agent"
    HTTP = "http", "Callback"
    TASK = "task", "Handler"
    EVENT = "event", "Event"


class Origin(models.TextChoices):
    SCHEDULE = "schedule"
    ONE_OFF = "one_off", "One-off"
    CONVERSATION = "conversation"
    DELIVERY = "delivery"


class AnswerLinks(models.TextChoices):
    """Which destinations get a question's link that needs no sign-in."""

    EMAIL = "email", "The owner's email"
    ALL = "all", "Every destination"
    NONE = "none", "Nobody"


class Job(Budgeted):
    """What to do, and for whom. Its row is also the lock on all its tasks and runs."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    origin = models.CharField(max_length=12, choices=Origin)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="jobs", db_index=False)
    name = models.CharField(max_length=200)
    description = models.TextField(blank=True)
    metadata = models.JSONField(default=dict, db_default={}, blank=True)

    kind = models.CharField(max_length=10, choices=Kind)
    # The agent that runs, or the one through which a metered handler calls its model.
    agent = models.ForeignKey("Agent", models.SET_NULL, null=True, blank=True, related_name="jobs")
    prompt = models.TextField(blank=True)
    gate = models.CharField(max_length=200, null=True, blank=True, help_text="A handler that runs first.")
    remember = models.PositiveSmallIntegerField(default=0, help_text="How many past reports the agent sees.")
    watch = EncryptedQueriesField(null=True, blank=True, help_text="URLs of pages and feeds.")
    output_schema = models.JSONField(null=True, blank=True)
    max_cost_usd = money.column("cost limit of a run (USD)", "Empty is no limit.")
    handler_url = EncryptedQueryField(blank=True)
    method = models.CharField(max_length=7, default="POST")
    headers = EncryptedJSONField(null=True, blank=True)
    body = models.JSONField(null=True, blank=True)
    handler = models.CharField(max_length=200, blank=True)
    payload = models.JSONField(null=True, blank=True)
    # Outlasts the agent, so that deleting it does not let the handler spend unseen.
    is_metered = models.BooleanField(default=False, db_default=False)

    deliver_to = EncryptedQueriesField(null=True, blank=True)
    answer_links = models.CharField(
        max_length=5, choices=AnswerLinks, default=AnswerLinks.EMAIL.value, db_default=AnswerLinks.EMAIL.value
    )
    # Where an event goes. Without a constraint, deleting a subscription need not wait for its backlog.
    subscription_id = models.UUIDField(null=True, blank=True)

    timeout_secs = models.PositiveIntegerField(default=300)
    max_attempts = models.PositiveIntegerField(null=True, blank=True, help_text="Empty is unlimited.")
    retry_delay_secs = models.PositiveIntegerField(default=30)
    retry_backoff = models.FloatField(default=1.0, db_default=1.0)
    held = models.BooleanField(default=False, help_text="Retries of its slots wait until it is released.")
    keeps_slots = models.BooleanField(
        default=False, help_text="A slot that its owner cannot run now waits, instead of being dropped."
    )

    conversation = models.OneToOneField(
        "Conversation", models.CASCADE, null=True, blank=True, related_name="job"
    )
    idempotency_key = models.CharField(max_length=255, null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            one_of("job_kind_is_known", "kind", Kind),
            models.UniqueConstraint(
                name="schedule_names_are_unique",
                fields=["owner", "name"],
                condition=Q(origin=Origin.SCHEDULE),
            ),
            models.UniqueConstraint(
                name="idempotency_keys_are_unique",
                fields=["owner", "idempotency_key"],
                condition=Q(idempotency_key__isnull=False),
            ),
        ]
        indexes = [models.Index(name="jobs_by_owner", fields=["owner", "origin", "id"])]

    def __str__(self) -> str:
        return self.name

    @property
    def schedule_id(self) -> UUID | None:
        return self.id if self.origin == Origin.SCHEDULE else None


class JobState(models.Model):
    """A schedule's `ctx.state`. It has a table of its own, because whole jobs are read on the busy path."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="state")
    # JSON as text, which keeps the order of keys, and strings that PostgreSQL's JSON would refuse.
    value = models.TextField()

    class Meta:
        verbose_name = "schedule's state"

    def __str__(self) -> str:
        return str(self.job_id)
