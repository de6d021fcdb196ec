"""Importing this registers every screen."""

from django.contrib import admin

from horus_server.console.admin.access import accounts, keys, roles, tenants
from horus_server.console.admin.definitions import agents, channels
from horus_server.console.admin.schedules import changes, screen
from horus_server.console.admin.spending import usage
from horus_server.console.admin.work import conversations, processes, runs, tasks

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
    "screen",
    "tasks",
    "tenants",
    "usage",
]

admin.site.index_template = "console/dashboard.html"
admin.site.disable_action("delete_selected")
