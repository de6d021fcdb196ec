import json
from typing import Any

from django.db import models
from django.db.models import Q

from horus.accounts.models import Account
from horus.core.ids import new_id
from tasks_app.models.agents import Agent


class Conversation(models.Model):
    """The messages of an agent's runs. Turns that a person sends belong to a job of its own, `job`."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    owner = models.ForeignKey(Account, models.PROTECT, related_name="conversations")
    agent = models.ForeignKey(Agent, models.SET_NULL, null=True, blank=True, related_name="conversations")
    title = models.CharField(max_length=200)
    unattended = models.BooleanField(
        default=False, help_text="Begun by a schedule or a one-off, not in a chat."
    )
    source = models.ForeignKey(
        "Job", models.CASCADE, null=True, blank=True, related_name="conversations", help_text="What began it."
    )
    first_messages = models.JSONField(
        db_column="messages", default=list, blank=True, help_text="Those that 0.1.0 stored, all in one value."
    )
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        indexes = [
            models.Index(name="chats_by_owner", fields=["owner", "id"], condition=Q(unattended=False)),
            models.Index(name="chats_by_age", fields=["updated_at"], condition=Q(source=None)),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def messages(self) -> list[dict[str, Any]]:
        """All of them as they are stored now, in pydantic-ai's format."""
        bodies = self.added_messages.order_by("position").values_list("body", flat=True)
        return [*self.first_messages, *map(json.loads, bodies)]

    @messages.setter
    def messages(self, messages: list[dict[str, Any]]) -> None:
        self.first_messages = messages


class ConversationMessage(models.Model):
    """Messages are only ever added, so that a step writes no more than it made."""

    pk = models.CompositePrimaryKey("conversation", "position")
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="added_messages", db_index=False
    )
    position = models.PositiveIntegerField()
    # JSON as text: PostgreSQL would reorder its keys, and a resumed run would miss the provider's cache.
    body = models.TextField()

    def __str__(self) -> str:
        return f"{self.position} of {self.conversation_id}"
