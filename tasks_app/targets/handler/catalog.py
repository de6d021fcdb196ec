"""The handlers and tools that this process can find by itself: the built-in ones, and HORUS_TASK_MODULES'.

A project's modules are never imported here. Its interpreter describes them. What other processes have
found is in `published.py`.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from tempfile import TemporaryFile
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from horus.core.text import cut
from horus.sdk import declarations, loading
from horus.sdk.declarations import Access
from horus.sdk.manifest import Manifest, ToolDescription, describe
from tasks_app.targets.handler import interpreters
from tasks_app.targets.handler.interpreters import Crashed


@dataclass(frozen=True)
class _Loaded:
    failure: str | None = None
    # The rest is what a project's interpreter has said.
    manifest: Manifest = field(default_factory=lambda: Manifest(handlers={}, tools=[], schedules=[]))
    handlers: Mapping[str, Access] = field(default_factory=dict)
    tools: Mapping[str, ToolDescription] = field(default_factory=dict)


def handlers() -> Mapping[str, Access]:
    projects = _loaded().handlers
    return {**projects, **declarations.HANDLERS} if projects else declarations.HANDLERS


def built_in_handlers() -> set[str]:
    _loaded()
    return declarations.HANDLERS.keys() - describe()["handlers"].keys()


def tools() -> Mapping[str, Callable[..., Any] | ToolDescription]:
    return {**_loaded().tools, **declarations.TOOLS}


def manifest() -> Manifest:
    """Raises ImproperlyConfigured unless everything has loaded, so a part is never taken for the whole."""
    load_modules()
    projects, here = _loaded().manifest, describe()
    return {**projects, "tools": [*projects["tools"], *here["tools"]]} if interpreters.has_project() else here


def load_modules() -> None:
    if failure := why_not_loaded():
        raise ImproperlyConfigured(failure)


def why_not_loaded() -> str | None:
    return _loaded().failure


def preload(name: object) -> None:
    """A validator for fields that name a handler or a tool, since input is checked before any transaction.

    Modules can take longer to import than a transaction may be idle.
    """
    _loaded()


def interpreter_of(*, handler: str | None = None) -> interpreters.Interpreter:
    """Of a handler, or else of the tools."""
    return interpreters.own() if handler in declarations.HANDLERS else interpreters.for_users_code()


@cache
def _loaded() -> _Loaded:
    try:
        loading.import_modules(interpreters.own().modules)
        return asyncio.run(_ask_the_project()) if interpreters.has_project() else _Loaded()
    except (loading.Failure, Crashed) as failure:
        return _Loaded(str(failure))


async def _ask_the_project() -> _Loaded:
    # What the modules print must not end up in a command's output.
    with TemporaryFile() as output:
        try:
            started = await interpreters.for_users_code().start("describe", output=output)
        except interpreters.EndedSilently as crash:
            output.seek(0)
            last = output.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise Crashed(f"{crash} Its last words: {cut(last, 500)}" if last else crash) from None
    await started.kill()
    described: Manifest = started.reply["manifest"]
    access = {name: Access(frozenset(accounts)) for name, accounts in described["handlers"].items()}
    return _Loaded(None, described, access, started.reply["tools"])
