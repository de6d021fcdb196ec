"""Horus schedules agent runs, HTTP callbacks and Python handlers.

The names below load on first use, so that importing this package needs neither Django nor settings.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from horus.accounts.identity import Identity
    from horus.sdk.declarations import Context, task, tool

__all__ = ["Context", "Identity", "task", "tool"]

_HOMES = {
    "Context": "horus.sdk.declarations",
    "Identity": "horus.accounts.identity",
    "task": "horus.sdk.declarations",
    "tool": "horus.sdk.declarations",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'horus' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
