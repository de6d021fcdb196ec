"""Importing this registers every screen."""
# ruff: noqa: F401

from django.contrib import admin

from horus_server.console.admin.access import accounts, keys, roles, secrets, tenants
from horus_server.console.admin.definitions import agents, channels, subscriptions
from horus_server.console.admin.schedules import changes, screen
from horus_server.console.admin.spending import usage, write_offs
from horus_server.console.admin.work import conversations, processes, runs, tasks

admin.site.index_template = "console/dashboard.html"
admin.site.disable_action("delete_selected")
