"""The optional parts of an installation."""

from importlib.util import find_spec


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # The package that would hold it is missing too.
        return False


def how_to_install(extra: str) -> str:
    return (
        "Install it beside Horus, then restart Horus: "
        f"pip install 'horus-scheduler[{extra}]' (in a checkout: uv sync --inexact --extra {extra})"
    )
