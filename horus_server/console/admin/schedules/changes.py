from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin

from horus_server.console import formats
from horus_server.console.screens import Screen
from schedules.models import Action, Change, Schedule


def in_words(change: Change) -> str:
    if change.action in (Action.PAUSED, Action.RESUMED):
        others = ", ".join(name for name in change.fields if name != "enabled")
        return f"{change.action} it" + (others and f", and changed {others}")
    return f"{change.action} {', '.join(change.fields) or 'it'}"


@admin.register(Change)
class ChangeAdmin(Screen):
    list_display = ("when", "schedule", "who", "what", "way")
    list_filter = ("action", "way")
    search_fields = ("schedule_name", "actor", "operator")
    search_help_text = "Search by schedule or account"
    when_empty = "Each creation, change and deletion of a schedule is recorded here. Create a schedule first."

    def prepare(self, rows: Sequence[Any]) -> None:
        ids = [change.schedule_id for change in rows]
        existing = set(Schedule.objects.filter(pk__in=ids).values_list("pk", flat=True))
        for change in rows:
            change.schedule_exists = change.schedule_id in existing

    def when(self, change: Change) -> str | None:
        return formats.dated(change.created_at)

    def schedule(self, change: Any) -> str:
        page = formats.address(Schedule, "change", change.schedule_id)
        return (
            formats.anchor(page, change.schedule_name)
            if change.schedule_exists
            else str(change.schedule_name)
        )

    def who(self, change: Change) -> str:
        return change.who

    def what(self, change: Change) -> str:
        return in_words(change).capitalize()

    def facts(self, change: Change) -> Mapping[str, Any]:
        return {
            "Schedule": self.schedule(change),
            "Who": change.who,
            "What": self.what(change),
            "When": self.when(change),
            "Way in": change.get_way_display(),
        }
