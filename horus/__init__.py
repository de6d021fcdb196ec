"""Horus schedules agent runs, HTTP callbacks and Python handlers. Importing this needs no Django."""

from horus.accounts.identity import Identity
from horus.sdk.declarations import Context, task, tool

__all__ = ["Context", "Identity", "task", "tool"]
