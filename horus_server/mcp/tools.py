"""The assistant's tools. Each takes the client and its checked arguments; the docstring is for the model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from types import GenericAlias
from typing import Annotated, Any, Literal, NotRequired, TypeVar
from uuid import UUID

from pydantic import Field
from typing_extensions import TypedDict

from horus.client import Client, HorusError, NotFound, WaitTimeout, shapes
from horus.core.inputs import value_type
from horus.core.text import excerpt
from schedules.inputs import FIELDS, PreviewInput, masked
from tasks_app.targets.agent.target import OutputSchema

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., dict[str, Any]])
Effect = Literal["reads", "adds", "changes"]

# Assistants commonly give up on a call after a minute.
LONGEST_WAIT_SECONDS = 50
LISTED_CHARACTERS = 500
_LISTED = {"id", "name", "kind", "cron", "cron_description", "timezone", "enabled", "suspended_reason"}
_LISTED |= {"warnings", "agent", "task", "next_run_at", "last_run_at", "last_success_at"}
_LISTED |= {"webhook", "after", "paused_until", "inputs_waiting"}

Limit = Annotated[int, Field(ge=1, le=200, description="How many to show: 20 by default.")]
Wait = Annotated[float, Field(ge=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait for its end.")]


@dataclass(frozen=True)
class Tool:
    perform: Callable[[Client, Any], dict[str, Any]]
    effect: Effect


TOOLS: dict[str, Tool] = {}


def tool(effect: Effect) -> Callable[[F], F]:
    def declare(function: F) -> F:
        TOOLS[function.__name__] = Tool(function, effect)
        return function

    return declare


class Search(TypedDict, total=False):
    containing: Annotated[str, Field(description="Keep those whose name has this text, in any letter case.")]
    limit: Limit


class ScheduleSearch(Search, total=False):
    metadata: Annotated[dict[str, str], Field(description="Keep those whose metadata has all these pairs.")]


class OneSchedule(TypedDict):
    schedule: Annotated[str, Field(description="The schedule's id, or its exact name.")]


def _type_of(field: Any) -> Any:
    kind: Any = value_type(field)
    if choices := getattr(field, "choices", None):
        kind = Literal[tuple(choices)]
    elif kind in (list, dict):
        kind = GenericAlias(kind, (str, _type_of(field.child)) if kind is dict else _type_of(field.child))
    elif isinstance(field, OutputSchema):
        kind = dict[str, Any]
    elif kind is datetime:
        # Strict, or a number such as 2030 would be read as seconds since 1970.
        kind = Annotated[datetime, Field(strict=True)] | str
    return Any if kind is object else kind | None if field.allow_null else kind


def _arguments(title: str, fields: Mapping[str, Any], *, partial: bool = False, **own: Any) -> Any:
    """A TypedDict of an input's fields. The API checks their bounds. `kind` follows from the target."""
    for name, field in fields.items():
        if name != "kind":
            typed: Any = Annotated[_type_of(field), Field(description=field.help_text)]
            own[name] = typed if field.required and not partial else NotRequired[typed]
    return TypedDict(title, own)  # type: ignore[operator]


Expression: Any = _arguments("Expression", PreviewInput().fields)
NewSchedule: Any = _arguments("NewSchedule", FIELDS)
Changes: Any = _arguments("Changes", FIELDS, partial=True, **OneSchedule.__annotations__)


class RunNow(OneSchedule, total=False):
    deliver: Annotated[bool, Field(description="False keeps the report from being sent to deliver_to.")]
    input: Annotated[Any, Field(description="JSON for this run.")]
    wait_secs: Wait


class History(OneSchedule, total=False):
    limit: Limit


class OneRun(TypedDict):
    run_id: UUID
    wait_secs: NotRequired[Wait]


class OneTrace(TypedDict):
    trace_id: UUID


@tool("reads")
def list_schedules(horus: Client, arguments: ScheduleSearch) -> dict[str, Any]:
    """List the user's schedules in brief, newest first. `more` says that the list was cut."""
    schedules = horus.schedules.list(metadata=arguments.get("metadata"), page_size=1000)
    found, more = _matching(schedules, arguments)
    return {"schedules": [one.model_dump(mode="json", include=_LISTED) for one in found], "more": more}


@tool("reads")
def get_schedule(horus: Client, arguments: OneSchedule) -> dict[str, Any]:
    """Show all of a schedule, with its next slots."""
    return _shown(_find(horus, arguments["schedule"]))


@tool("reads")
def preview_schedule(horus: Client, arguments: Expression) -> dict[str, Any]:
    """Put a cron expression in words, with its next slots. Nothing is stored."""
    return horus.schedules.preview(**arguments).model_dump(mode="json")


@tool("adds")
def create_schedule(horus: Client, arguments: NewSchedule) -> dict[str, Any]:
    """Create a schedule. Give cron, webhook or after, and agent (with prompt), handler_url or task."""
    return _shown(horus.schedules.create(**arguments))


@tool("changes")
def update_schedule(horus: Client, arguments: Changes) -> dict[str, Any]:
    """Change, rename, pause or resume a schedule. What you leave out stays as it is."""
    changes: dict[str, Any] = dict(arguments)
    return _shown(horus.schedules.update(_find(horus, changes.pop("schedule")).id, **changes))


@tool("changes")
def delete_schedule(horus: Client, arguments: OneSchedule) -> dict[str, Any]:
    """Delete a schedule for good, with its history. To pause one, update it with enabled false."""
    schedule = _find(horus, arguments["schedule"])
    horus.schedules.delete(schedule.id)
    return {"deleted": schedule.name}


@tool("changes")
def run_schedule(horus: Client, arguments: RunNow) -> dict[str, Any]:
    """Run a schedule now, and wait 30 seconds for it. If it is still queued or running, use get_run."""
    schedule = _find(horus, arguments["schedule"])
    run = horus.schedules.run(
        schedule.id, deliver=arguments.get("deliver", True), input=arguments.get("input")
    )
    try:
        return _awaited(horus, run.id, arguments.get("wait_secs", 30))
    except HorusError:
        # It was queued. An error here would make the assistant run it again.
        return run.model_dump(mode="json")


@tool("reads")
def list_runs(horus: Client, arguments: History) -> dict[str, Any]:
    """List a schedule's runs, newest first, with the start of each output. get_run has the rest."""
    limit = arguments.get("limit", 20)
    runs, more = _first(horus.schedules.runs(_find(horus, arguments["schedule"]).id), limit)
    shown = [run.model_dump(mode="json") | {"output": excerpt(run.output, LISTED_CHARACTERS)} for run in runs]
    return {"runs": shown, "more": more}


@tool("reads")
def get_run(horus: Client, arguments: OneRun) -> dict[str, Any]:
    """Show a run's status, output or error, and cost. A paused run has a question for the user."""
    return _awaited(horus, arguments["run_id"], arguments.get("wait_secs", 0))


@tool("reads")
def get_trace(horus: Client, arguments: OneTrace) -> dict[str, Any]:
    """Show each step of a run: model calls, tool calls, requests and logs."""
    return horus.traces.get(arguments["trace_id"]).model_dump(mode="json")


@tool("reads")
def list_agents(horus: Client, arguments: Search) -> dict[str, Any]:
    """List the agents that the user's schedules may run."""
    found, more = _matching(horus.agents.list(), arguments)
    return {"agents": [agent.model_dump(mode="json") for agent in found], "more": more}


def _find(horus: Client, wanted: str) -> shapes.Schedule:
    """By id, or else by name, since a name may look like an id."""
    with suppress(ValueError, NotFound):
        return horus.schedules.get(wanted)
    for schedule in horus.schedules.list(page_size=1000):
        if schedule.name == wanted.strip():
            return schedule
    raise NotFound(404, f"The user has no schedule with the id or the name {wanted}.")


def _shown(schedule: shapes.Schedule) -> dict[str, Any]:
    """A URL's query or a command's env may hold a secret, which the assistant's provider need not see."""
    return masked(schedule.model_dump(mode="json"))


def _awaited(horus: Client, run_id: UUID, seconds: float) -> dict[str, Any]:
    try:
        return horus.runs.wait(run_id, timeout=seconds).model_dump(mode="json")
    except WaitTimeout:
        return horus.runs.get(run_id).model_dump(mode="json")


def _matching(items: Iterator[Any], search: Search) -> tuple[list[Any], bool]:
    text = search.get("containing", "").casefold()
    return _first((item for item in items if text in item.name.casefold()), search.get("limit", 20))


def _first(items: Iterator[T], limit: int) -> tuple[list[T], bool]:
    found = list(islice(items, limit + 1))
    return found[:limit], len(found) > limit
