"""Horus schedules agent runs, HTTP callbacks and Python handlers.

The names below load on first use, so that importing this package needs neither Django nor settings.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from horus.accounts.identity import Identity
    from tasks_app.declarations import Context, task, tool

__all__ = ["Context", "Identity", "task", "tool"]

_HOMES = {
    "Context": "tasks_app.declarations",
    "Identity": "horus.accounts.identity",
    "task": "tasks_app.declarations",
    "tool": "tasks_app.declarations",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'horus' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
