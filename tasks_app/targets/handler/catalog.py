"""The handlers and tools that exist: the built-in ones, and those of HORUS_TASK_MODULES."""

from collections.abc import Callable, Mapping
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
            import_module(module)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise ImproperlyConfigured(f"HORUS_TASK_MODULES: {module} cannot be imported: {cause}") from error
