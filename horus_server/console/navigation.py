from typing import Any

from django.http import HttpRequest
from django.urls import reverse

# A page is the name of a route, or of the model whose list it is.
_ROUTES = ("admin:index", "budgets")
_GROUPS = {
    "": [
        ("Dashboard", "monitoring", "admin:index"),
        ("Schedules", "schedule", "schedules_schedule"),
        ("Tasks", "task_alt", "tasks_app_task"),
        ("Runs", "play_circle", "tasks_app_run"),
        ("Conversations", "forum", "tasks_app_conversation"),
    ],
    "Money": [
        ("Budgets", "savings", "budgets"),
        ("Usage", "payments", "tasks_app_usage"),
        ("Write-offs", "money_off", "tasks_app_reservation"),
    ],
    "People": [
        ("Tenants", "domain", "accounts_tenant"),
        ("Accounts", "person", "accounts_account"),
        ("Roles", "badge", "auth_group"),
        ("API keys", "key", "accounts_apikey"),
    ],
    "Set up": [
        ("Agents", "smart_toy", "tasks_app_agent"),
        ("Channels", "send", "tasks_app_channel"),
        ("Secrets", "lock", "tasks_app_secret"),
        ("Subscriptions", "webhook", "tasks_app_subscription"),
    ],
    "Records": [
        ("Remembered reports", "bookmark", "tasks_app_report"),
        ("Changes", "history", "schedules_change"),
        ("Trace steps", "footprint", "tasks_app_step"),
        ("Processes", "memory", "tasks_app_process"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    def item(title: str, icon: str, page: str) -> dict[str, str]:
        name = page if page in _ROUTES else f"admin:{page}_changelist"
        return {"title": title, "icon": icon, "link": reverse(name)}

    return [{"title": title, "items": [item(*each) for each in items]} for title, items in _GROUPS.items()]
