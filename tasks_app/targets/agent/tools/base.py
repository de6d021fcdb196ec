from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic_ai.tools import ToolDefinition

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Tool:
    definition: ToolDefinition
    call: Callable[[Arguments], Awaitable[Any]]
    # A call that was begun and has no result may be made again.
    repeatable: bool = False
    # Entered around each call, to wait for what it needs. The call counts as begun only after that.
    prepare: Callable[[], AbstractAsyncContextManager[None]] = nullcontext


class ToolError(Exception):
    """The call failed. The model is told why, and may go on. The trace also gets the detail."""

    def __init__(self, cause: str, detail: str | None = None) -> None:
        super().__init__(cause)
        self.detail = detail or cause


def outcome_unknown(cause: str) -> str:
    """For a call that broke off. A model that took it for a mere failure would repeat its effect."""
    return (
        f"{cause} The outcome of this call is unknown: it may or may not have had its effect. "
        "Check that before you make it again."
    )


class Question(Exception):
    """The call's result must come from a person."""


def define(name: str, description: str, **parameters: str) -> ToolDefinition:
    """A tool whose parameters, given with their descriptions, are all required strings."""
    properties = {key: {"type": "string", "description": meaning} for key, meaning in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return ToolDefinition(name=name, description=description, parameters_json_schema=schema)


def text_argument(arguments: Arguments, name: str) -> str:
    if not isinstance(text := arguments.get(name), str) or not text.strip():
        raise ToolError(f"Give {name}, as a string.")
    return text
