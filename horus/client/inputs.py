"""The fields that calls take. They serve type checkers and `horus mcp`; the server does the checking."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

# Before Python 3.12, pydantic cannot read the standard library's TypedDict.
from typing_extensions import TypedDict


def about(text: str) -> Any:
    return Field(description=text)


# Strict, or a number such as 2030 would be read as seconds since 1970.
Moment = Annotated[datetime, Field(strict=True)] | str
Cron = Annotated[str, about('Such as "0 8 * * MON-FRI", "@daily", or "@every 90m" for a true interval.')]
Timezone = Annotated[str, about('An IANA zone, such as "Europe/Rome". The default is the server\'s.')]


class TargetFields(TypedDict, total=False):
    agent: Annotated[str | None, about("Target: the name of an agent. It needs a prompt.")]
    prompt: Annotated[str | None, about("What the agent is to do. It is read alone, so make it complete.")]
    gate: Annotated[str | None, about("A handler that runs first, and decides whether the agent does.")]
    output_schema: Annotated[dict[str, Any] | None, about("A JSON Schema for the agent's output.")]
    max_cost_usd: Annotated[float | None, about("A run stops once it has cost this much.")]
    handler_url: Annotated[str | None, about("Target: a URL to call.")]
    method: Literal["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD"] | None
    headers: dict[str, str] | None
    body: Annotated[Any, about("Replaces the callback's default body. A string is sent as it is.")]
    task: Annotated[str | None, about("Target: the name of a declared Python handler.")]
    payload: Annotated[Any, about("What the handler is given.")]
    deliver_to: Annotated[list[str] | None, about('Where results go: "email", URLs or names of channels.')]
    timeout_secs: int | None
    max_attempts: Annotated[int | None, about("Null is unlimited.")]
    retry_delay_secs: int


class ScheduleOptions(TargetFields, total=False):
    timezone: Timezone
    enabled: Annotated[bool, about("False pauses it. True resumes it, and lifts a suspension.")]
    catch_up_policy: Annotated[
        Literal["coalesce", "all", "skip"], about("For missed slots: run once, run each, or run none.")
    ]
    overlap: Annotated[Literal["skip", "wait"], about("For a slot that comes while a run is under way.")]
    jitter_secs: Annotated[int, about("Delays each slot by a stable offset of up to this.")]
    starts_at: Annotated[Moment | None, about("No slot comes before this time.")]
    ends_at: Annotated[Moment | None, about("No slot comes after this time.")]
    alert_to: Annotated[list[str] | None, about("Where alerts about failures go, as for deliver_to.")]
    daily_budget_usd: float | None
    monthly_budget_usd: float | None
    remember: Annotated[int | None, about("How many of its last reports the agent is shown.")]


class ScheduleChanges(ScheduleOptions, total=False):
    name: str
    cron: Cron


class OneOffFields(TargetFields, total=False):
    title: str
    description: str
    run_at: Moment | None


class PreviewOptions(TypedDict, total=False):
    timezone: Timezone
    after: Annotated[Moment, about("The default is now.")]
    starts_at: Moment | None
    ends_at: Moment | None
    count: Annotated[int, about("How many slots: 3 by default, at most 100.")]


class _EntryOptions(TypedDict, total=False):
    task: str | None
    handler_url: str | None
    payload: Any
    timeout_secs: int | None
    timezone: str
    enabled: bool
    jitter_secs: int
    alert_to: list[str] | None


class EntryFields(_EntryOptions):
    name: str
    cron: str
