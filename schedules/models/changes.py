from django.db import models

from horus.core.change_source import ChangeSource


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
