"""Tools that were declared with `@horus.tool`."""

import copy
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from functools import cache, wraps
from typing import Any

import pydantic_ai
from pydantic import ValidationError, validate_call
from pydantic_ai.tools import ToolDefinition

from horus.sdk import declarations
from horus.sdk.manifest import ToolDescription
from tasks_app.execution.base import Execution
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools.base import Arguments, Tool, ToolError, outcome_unknown
from tasks_app.targets.handler import catalog
from tasks_app.targets.handler.interpreters import Crashed
from tasks_app.targets.handler.processes import HandlerProcesses

# Horus's own tools are a few queries each, and need no process to themselves.
_OWN_PACKAGE = "schedules."


def declared(name: str, execution: Execution, runtime: AgentRuntime) -> Tool:
    function = catalog.tools()[name]
    if callable(function):
        described = _describe(name, function)
        definition, lone = described.tool_def, described.function_schema.single_arg_name
        repeatable = name in declarations.REPEATABLE_TOOLS
    else:
        definition, lone, repeatable = define(name, function), function["lone"], function["repeatable"]
    own = function if callable(function) and function.__module__.startswith(_OWN_PACKAGE) else None
    child: HandlerProcesses

    @asynccontextmanager
    async def hold_a_process() -> AsyncIterator[None]:
        nonlocal child
        async with runtime.child(execution) as child:
            try:
                with execution.between_steps():
                    await child.boot(execution)
            except Crashed as crash:
                raise ToolError(str(crash)) from None
            yield

    async def call(arguments: Arguments) -> Any:
        # The fields of a lone parameter that is itself a model are offered as the tool's own.
        if lone:
            arguments = {lone: arguments}
        if own:
            try:
                return await execution.database.once(
                    validate_call(own), execution.context(print), **arguments
                )
            except ValidationError as error:
                raise ToolError(str(error)) from None
        answer = await child.call_in_child(execution, tool=name, payload=arguments)
        if "crashed" in answer:
            raise ToolError(outcome_unknown(answer["error"]))
        if "error" in answer:
            raise ToolError(answer["error"], answer.get("traceback"))
        return answer["output"]

    prepare = nullcontext if own else hold_a_process
    return Tool(definition, call, repeatable, prepare)


def define(name: str, tool: ToolDescription) -> ToolDefinition:
    """For a tool that only the project's interpreter can import. pydantic-ai reads its docstring."""
    if "fault" in tool:
        raise EndTurn.failure(f"The tool {name} cannot be described to a model: {tool['fault']}")
    schema = copy.deepcopy(tool["parameters"])
    properties = {} if tool["lone"] else schema["properties"]

    def double() -> None: ...

    double.__doc__ = tool["docstring"]
    names = list(filter(str.isidentifier, properties))
    double.__annotations__ = dict.fromkeys(names, str)
    parameters = [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, annotation=str) for each in names]
    double.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    read = pydantic_ai.Tool(double, name=name, takes_ctx=False).tool_def
    for parameter, documented in read.parameters_json_schema["properties"].items():
        if "description" in documented:
            properties[parameter].setdefault("description", documented["description"])
    description = read.description or schema.pop("description", None)
    return replace(read, description=description, parameters_json_schema=schema, return_schema=None)


@cache
def _describe(name: str, function: Callable[..., Any]) -> pydantic_ai.Tool[None]:
    """pydantic-ai reads the signature and the docstring, from a double that has no `Context` parameter."""

    @wraps(function)
    def double() -> None: ...

    parameters = list(inspect.signature(function).parameters.values())
    double.__signature__ = inspect.Signature(parameters[declarations.takes_context(function) :])  # type: ignore[attr-defined]
    return pydantic_ai.Tool(double, name=name, takes_ctx=False)
