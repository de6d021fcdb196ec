"""What the imported modules declare, as JSON, for processes that cannot import them."""

import dataclasses
import inspect
import json
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, TypedDict, get_type_hints

from horus.sdk import declarations, errors, results

# Horus's own handlers, which every Horus process has.
_BUILT_IN = "tasks_app.targets.handler.built_in."


class DeclaredSchedule(TypedDict):
    handler: str
    module: str
    line: int
    # As they were written, for `horus sync` to check.
    fields: dict[str, Any]
    fault: str | None


class Manifest(TypedDict):
    # For each, the accounts that may use it beside operators.
    handlers: dict[str, list[str]]
    tools: list[str]
    schedules: list[DeclaredSchedule]


class ToolDescription(TypedDict, total=False):
    repeatable: bool
    docstring: str | None
    # The JSON Schema of its parameters, without the context.
    parameters: dict[str, Any]
    # Its only parameter, if that is itself a model.
    lone: str | None
    # Why it has no schema.
    fault: str


def describe() -> Manifest:
    handlers = {
        name: handler
        for name, handler in declarations.HANDLERS.items()
        if not (getattr(handler.function, "__module__", None) or "").startswith(_BUILT_IN)
    }
    return Manifest(
        handlers={name: sorted(handler.accounts) for name, handler in handlers.items()},
        tools=list(declarations.TOOLS),
        schedules=[
            _schedule(name, handler.schedule) for name, handler in handlers.items() if handler.schedule
        ],
    )


def describe_tools() -> dict[str, ToolDescription]:
    """One that cannot be described fails only the agents that name it."""
    described = {}
    for name, function in declarations.TOOLS.items():
        try:
            described[name] = _tool(name, function)
        except Exception as error:
            described[name] = ToolDescription(fault=errors.describe(error))
    return described


def _schedule(handler: str, written: declarations.Schedule) -> DeclaredSchedule:
    fields, fault = {}, None
    for name, value in written.fields.items():
        try:
            fields[name] = json.loads(json.dumps(value, default=_as_json, allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            fault = f"{name}: It is not JSON: {error}."
    return DeclaredSchedule(
        handler=handler, module=written.module, line=written.line, fields=fields, fault=fault
    )


def _as_json(value: object) -> Any:
    return str(value) if isinstance(value, tzinfo) else results.as_json(value)


def _tool(name: str, function: Callable[..., Any]) -> ToolDescription:
    from pydantic import BaseModel, ConfigDict, TypeAdapter
    from pydantic.json_schema import GenerateJsonSchema
    from typing_extensions import is_typeddict

    class WithoutTitles(GenerateJsonSchema):
        def field_title_should_be_set(self, schema: Any) -> bool:
            return False

    hints = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())[declarations.takes_context(function) :]
    only: Any = hints.get(parameters[0].name) if len(parameters) == 1 else None
    is_lone = isinstance(only, type) and (
        issubclass(only, BaseModel) or dataclasses.is_dataclass(only) or is_typeddict(only)
    )

    def double() -> None: ...

    # A model gives every argument by name.
    named = [p if p.kind is p.VAR_KEYWORD else p.replace(kind=p.KEYWORD_ONLY) for p in parameters]
    double.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    double.__annotations__ = {p.name: hints.get(p.name, Any) for p in parameters}
    config = ConfigDict(use_attribute_docstrings=True)
    shape: Any = only if is_lone else double
    adapter: TypeAdapter[Any] = TypeAdapter(shape, config=None if is_lone else config)
    return ToolDescription(
        repeatable=name in declarations.REPEATABLE_TOOLS,
        docstring=function.__doc__,
        parameters=adapter.json_schema(schema_generator=WithoutTitles),
        lone=parameters[0].name if is_lone else None,
    )
