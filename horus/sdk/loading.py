"""Imports users' settings and modules, and says in one line why one does not load."""

import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from horus.sdk import declarations, django_project
from horus.sdk.text import cut


class Failure(Exception):
    pass


def set_up_django(settings: str) -> None:
    with _blamed(f"HORUS_TASK_SETTINGS: {settings} cannot be loaded", settings):
        django_project.set_up(settings)


def import_modules(modules: Iterable[str]) -> None:
    for module in modules:
        with _blamed(f"HORUS_TASK_MODULES: {module} cannot be imported", module):
            _import(module)


@contextmanager
def _blamed(what: str, module: str) -> Iterator[None]:
    pid = os.getpid()
    try:
        yield
    except (Exception, SystemExit) as error:
        if os.getpid() != pid:
            raise
        cause = cut(f"{type(error).__name__}: {error}".rstrip("."), 1000)
        raise Failure(f"{what}: {cause}{_place(error)}.{_advice(error, module)}") from error


def _place(error: BaseException) -> str:
    """The last line that ran outside the libraries."""
    libraries = str(Path(__file__).parent), sysconfig.get_path("stdlib"), "<"
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not f.filename.startswith(libraries) and "site-packages" not in f.filename]
    return f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""


def _advice(error: BaseException, module: str) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return ""
    if f"{module}.".startswith(f"{error.name}."):
        return " Check its name, and that HORUS_TASK_PATH names the folder that holds it."
    return f" Is it installed for {sys.executable}?"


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
