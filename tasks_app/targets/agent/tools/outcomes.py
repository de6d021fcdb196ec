"""The tools with which a model ends an unattended run. No marker in its text ever does."""

import asyncio
from typing import Any

from pydantic_ai.tools import ToolDefinition

from tasks_app.lifecycle.work import Result
from tasks_app.models import Outcome, RunStatus
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.output_schema import checks
from tasks_app.targets.agent.tools.base import Arguments, Tool, ToolError, define, text_argument

FINAL_RESULT = "final_result"
# OpenAI and Anthropic take these only further down in a tool's schema.
_REFUSED_AT_THE_ROOT = ("oneOf", "anyOf", "allOf", "enum", "not")


def report(output: Any) -> Result:
    return Result(RunStatus.SUCCEEDED, output, outcome=Outcome.REPORT)


def nothing() -> Result:
    return Result(RunStatus.SUCCEEDED, outcome=Outcome.NOTHING)


async def _say_nothing(arguments: Arguments) -> None:
    raise EndTurn(nothing())


async def _fail(arguments: Arguments) -> None:
    raise EndTurn.failure(text_argument(arguments, "reason"))


NOTHING_TO_REPORT = Tool(
    define("nothing_to_report", "End the run without a message, when there is nothing new to tell."),
    _say_nothing,
    repeatable=True,
)
REPORT_FAILURE = Tool(
    define(
        "report_failure", "End the run as failed, when you cannot do the task.", reason="What went wrong."
    ),
    _fail,
    repeatable=True,
)


def final_result(schema: dict[str, Any]) -> Tool:
    # A tool's arguments are always an object, so any other value goes inside one.
    is_wrapped = schema.get("type") != "object" or not schema.keys().isdisjoint(_REFUSED_AT_THE_ROOT)
    parameters = schema
    if is_wrapped:
        inner = {key: value for key, value in schema.items() if key != "$defs"}
        parameters = {"type": "object", "properties": {"result": inner}, "required": ["result"]}
        parameters |= {"$defs": schema["$defs"]} if "$defs" in schema else {}

    async def accept(arguments: Arguments) -> None:
        value = arguments.get("result") if is_wrapped else arguments
        if fault := await asyncio.to_thread(checks.fault, schema, value):
            raise ToolError(f"The result does not fit its schema. {fault}")
        raise EndTurn(report(value))

    description = "End the run with its result."
    return Tool(
        ToolDefinition(name=FINAL_RESULT, description=description, parameters_json_schema=parameters),
        accept,
        repeatable=True,
    )
