"""Importing this registers every screen."""

from django.contrib import admin

from horus.console.admin import (
    accounts,
    agents,
    changes,
    channels,
    conversations,
    keys,
    processes,
    roles,
    runs,
    schedules,
    tasks,
    tenants,
    usage,
)

__all__ = [
    "accounts",
    "agents",
    "changes",
    "channels",
    "conversations",
    "keys",
    "processes",
    "roles",
    "runs",
    "schedules",
    "tasks",
    "tenants",
    "usage",
]

admin.site.index_template = "console/dashboard.html"
admin.site.disable_action("delete_selected")
