"""The values in the `env` of a shell command's payload, which are kept as secrets."""

from typing import Any

from horus.core.text import MASK

HANDLER = "horus.shell"
# Masking these in what a command prints would hide its paths, and the name of its shell.
_ORDINARY = ("SHELL", "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ")


def of(handler: str | None, payload: Any) -> dict[str, Any]:
    """Empty for any other handler. A payload is not checked until it runs, so it may have any shape."""
    env = payload.get("env") if handler == HANDLER and isinstance(payload, dict) else None
    return env if isinstance(env, dict) else {}


def masked(handler: str | None, payload: Any) -> Any:
    env = of(handler, payload)
    return payload | {"env": dict.fromkeys(env, MASK)} if env else payload


def secrets(env: dict[str, Any]) -> list[str]:
    """What to mask in a run's text. Output is logged by the line, so each line of a value counts alone."""
    values = (str(value) for name, value in env.items() if name not in _ORDINARY)
    return [line.strip() for value in values for line in value.splitlines()]
