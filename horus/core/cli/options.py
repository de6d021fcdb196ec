"""The headings of --help, and the readers that turn what was typed into the API's values.

A reader refuses with ValueError. Inputs import this module, so it leaves Typer out.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

Reader = Callable[[Any], Any]

WHEN, TARGET, LIMITS, RESULTS = "When", "Target: an agent, a callback or a handler", "Limits", "Results"
INPUTS, CALENDAR = "Webhooks and chains", "Days off"
MODEL, PRICING, TOOLS, USE = "Model", "Prices, per million tokens", "Tools", "Use and limits"
_HEADINGS = (None, WHEN, TARGET, LIMITS, RESULTS, INPUTS, CALENDAR, MODEL, PRICING, TOOLS, USE)


def by_heading(fields: Mapping[str, Any]) -> list[str]:
    return sorted(fields, key=lambda name: _HEADINGS.index(fields[name].style.get("heading")))


def from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None
    except ValueError as error:
        raise ValueError(f"It is not JSON ({error}).") from None


def optional(text: str) -> str | None:
    return None if text.lower() in ("", "none") else text


def dollars(text: str) -> str | None:
    return optional(text.removeprefix("$"))


def optional_number(text: str) -> int | None:
    try:
        return int(text) if optional(text) else None
    except ValueError:
        raise ValueError("Give a whole number, or none.") from None


def listed(items: list[str]) -> list[str]:
    """A repeatable option. Giving it as '' alone empties the list."""
    return list(filter(None, items))


def objects(key: str) -> Reader:
    """A repeatable option, whose items are each JSON or the value of their main field."""
    return lambda items: [from_json(item) if item.startswith("{") else {key: item} for item in items if item]
