"""Remembers how a file wrote the fields that hold variables, so that an export can write them so again."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

Templates = dict[str, dict[str, Any]]


def noted(written: Mapping[str, Any], state: Mapping[str, Any]) -> Templates | None:
    return {
        name: {"written": text, "digest": _digest(state[name])}
        for name, text in written.items()
        if name in state
    } or None


def still_true(templates: Templates | None, state: Mapping[str, Any]) -> dict[str, Any]:
    """As written, those fields that nobody has changed since."""
    return {
        name: template["written"]
        for name, template in (templates or {}).items()
        if template["digest"] == _digest(state.get(name))
    }


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
