"""Declaring and reading the options of commands."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from typer import Option

from horus.core.errors import ValidationError


def option(panel: str, *flags: str, value: str, help: str) -> Any:
    return Option(*flags, metavar=value, help=help, rich_help_panel=panel)


def read(fields: dict[str, Any], readers: Mapping[str, Callable[[Any], Any]]) -> dict[str, Any]:
    """Turn what was typed into the API's values. A reader refuses with ValueError."""
    for name in fields.keys() & readers.keys():
        try:
            fields[name] = readers[name](fields[name])
        except ValueError as error:
            raise ValidationError({name: str(error)}) from None
    return fields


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
