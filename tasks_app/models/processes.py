from django.db import models

from horus.core.db.encrypted_fields import EncryptedJSONField


class Role(models.TextChoices):
    BEAT = "beat"
    WORKER = "worker"


class Process(models.Model):
    """The heartbeat of a beat or a worker. A worker's row is the lease on every run that it started."""

    id = models.UUIDField(primary_key=True, editable=False)
    role = models.CharField(max_length=6, choices=Role)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    duties = models.JSONField(default=list, help_text="A worker's queues; for a beat, whether it fires.")
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    expires_at = models.DateTimeField()

    class Meta:
        verbose_name_plural = "processes"

    def __str__(self) -> str:
        return f"{self.role} {self.host}:{self.pid}"


class Publication(models.Model):
    """What the modules of a worker declare, or those of a `horus sync`. It outlives its process a while."""

    id = models.UUIDField(primary_key=True, editable=False)
    kinds = models.JSONField(help_text="The queues that its worker takes.")
    project = models.TextField(blank=True, help_text="Its HORUS_TASK_SETTINGS.")
    handlers = models.JSONField()
    tools = models.JSONField()
    # Their fields may hold secrets, as in a URL to deliver to.
    schedules = EncryptedJSONField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.id)
