from typing import Any

from django.http import HttpRequest
from django.urls import reverse

_GROUPS = {
    "": [
        ("Dashboard", "monitoring", "index"),
        ("Schedules", "schedule", "schedules_schedule"),
        ("Tasks", "task_alt", "tasks_app_task"),
        ("Runs", "play_circle", "tasks_app_run"),
        ("Conversations", "forum", "tasks_app_conversation"),
    ],
    "Set up": [
        ("Agents", "smart_toy", "tasks_app_agent"),
        ("Channels", "send", "tasks_app_channel"),
        ("Accounts", "person", "accounts_account"),
        ("API keys", "key", "accounts_apikey"),
        ("Roles", "badge", "auth_group"),
        ("Tenants", "domain", "accounts_tenant"),
    ],
    "Records": [
        ("Model calls", "payments", "tasks_app_usage"),
        ("Reservations", "savings", "tasks_app_reservation"),
        ("Remembered reports", "bookmark", "tasks_app_report"),
        ("Changes", "history", "schedules_change"),
        ("Trace steps", "footprint", "tasks_app_step"),
        ("Processes", "memory", "tasks_app_process"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    def item(title: str, icon: str, page: str) -> dict[str, str]:
        name = "admin:index" if page == "index" else f"admin:{page}_changelist"
        return {"title": title, "icon": icon, "link": reverse(name)}

    return [{"title": title, "items": [item(*each) for each in items]} for title, items in _GROUPS.items()]
