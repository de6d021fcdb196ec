"""Horus schedules agent runs, HTTP callbacks and Python handlers. Importing this needs no Django."""

from horus.accounts.identity import Identity
from horus.sdk.context import NOTHING, Context
from horus.sdk.declarations import task, tool

__all__ = ["NOTHING", "Context", "Identity", "task", "tool"]
