"""The handlers and tools that exist: the built-in ones, and those of HORUS_TASK_MODULES."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from horus.sdk import declarations

_BUILT_IN_MODULES = (
    "tasks_app.targets.handler.built_in.summary",
    "tasks_app.targets.handler.built_in.shell",
    "tasks_app.targets.handler.built_in.celery_relay",
)


def handlers() -> Mapping[str, declarations.Handler]:
    load_modules()
    return declarations.HANDLERS


def tools() -> Mapping[str, Callable[..., Any]]:
    load_modules()
    return declarations.TOOLS


@cache
def load_modules() -> None:
    for module in (*_BUILT_IN_MODULES, *settings.HORUS_TASK_MODULES):
        try:
            _import(module)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ImproperlyConfigured(f"HORUS_TASK_MODULES: {module} cannot be imported: {cause}") from error


def preload(name: object) -> None:
    """A validator for fields that name a handler or a tool, since input is checked before any transaction.

    SDKs can take longer to import than a transaction may be idle. The look-up reports a broken module.
    """
    with suppress(ImproperlyConfigured):
        load_modules()


def _import(module: str) -> None:
    """A module may make a metered handler's client as it loads, and SDKs refuse to do that without a key.

    It is tried without placeholders first, since they would hide a key that the module loads by itself.
    """
    tables: list[dict[str, Any]] = [declarations.HANDLERS, declarations.TOOLS]
    before = [set(table) for table in tables]
    try:
        import_module(module)
    except Exception as error:
        if "api_key" not in str(error).lower():
            raise
        # The module declares its own again. Those that it has imported do not.
        declared = [
            {name: table.pop(name) for name in table.keys() - old}
            for table, old in zip(tables, before, strict=True)
        ]
        with _placeholder_keys():
            import_module(module)
        for table, first in zip(tables, declared, strict=True):
            table.update(first | table)


@contextmanager
def _placeholder_keys() -> Iterator[None]:
    missing = [name for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY") if name not in os.environ]
    os.environ.update(dict.fromkeys(missing, "only-a-metered-handler-gets-a-key"))
    try:
        yield
    finally:
        for name in missing:
            os.environ.pop(name, None)
