"""Tools that were declared with `@horus.tool`."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from functools import cache, wraps
from typing import Any

import pydantic_ai
from pydantic import ValidationError, validate_call

from horus.sdk import declarations
from tasks_app.execution.base import Execution
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools.base import Arguments, Tool, ToolError, outcome_unknown
from tasks_app.targets.handler import catalog
from tasks_app.targets.handler.child_process import Crashed
from tasks_app.targets.handler.processes import HandlerProcesses

# Horus's own tools are a few queries each, and need no process to themselves.
_OWN_PACKAGE = "schedules."


def declared(name: str, execution: Execution, runtime: AgentRuntime) -> Tool:
    function = catalog.tools()[name]
    described = _describe(name, function)
    is_own = function.__module__.startswith(_OWN_PACKAGE)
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
        if lone := described.function_schema.single_arg_name:
            arguments = {lone: arguments}
        if is_own:
            try:
                return await execution.database.once(
                    validate_call(function), execution.context(print), **arguments
                )
            except ValidationError as error:
                raise ToolError(str(error)) from None
        answer = await child.call_in_child(execution, tool=name, payload=arguments)
        if "crashed" in answer:
            raise ToolError(outcome_unknown(answer["error"]))
        if "error" in answer:
            raise ToolError(answer["error"], answer.get("traceback"))
        return answer["output"]

    prepare = nullcontext if is_own else hold_a_process
    return Tool(described.tool_def, call, name in declarations.REPEATABLE_TOOLS, prepare)


@cache
def _describe(name: str, function: Callable[..., Any]) -> pydantic_ai.Tool[None]:
    """pydantic-ai reads the signature and the docstring, from a double that has no `Context` parameter."""

    @wraps(function)
    def double() -> None: ...

    parameters = list(inspect.signature(function).parameters.values())
    double.__signature__ = inspect.Signature(parameters[declarations.takes_context(function) :])  # type: ignore[attr-defined]
    return pydantic_ai.Tool(double, name=name, takes_ctx=False)
