"""The fields that calls take. They serve type checkers; the server does the checking."""

from datetime import datetime
from typing import Any, Literal, TypedDict
from uuid import UUID

Moment = datetime | str


class TargetFields(TypedDict, total=False):
    agent: str | None
    prompt: str | None
    gate: str | None
    output_schema: dict[str, Any] | None
    max_cost_usd: float | None
    handler_url: str | None
    method: Literal["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD"] | None
    headers: dict[str, str] | None
    body: Any
    task: str | None
    payload: Any
    meter: str | None
    deliver_to: list[str] | None
    answer_links: Literal["email", "all", "none"]
    metadata: dict[str, str] | None
    timeout_secs: int | None
    max_attempts: int | None
    retry_delay_secs: int
    retry_backoff: float


class ScheduleOptions(TargetFields, total=False):
    timezone: str
    enabled: bool
    catch_up_policy: Literal["coalesce", "all", "skip"]
    overlap: Literal["skip", "wait"]
    jitter_secs: int
    starts_at: Moment | None
    ends_at: Moment | None
    skip_dates: list[str] | None
    holidays: str | None
    paused_until: Moment | None
    webhook: Literal["standard", "github", "stripe", "token"] | None
    webhook_secret: str | None
    after: str | None
    after_on: Literal["success", "failure", "always"]
    batch_secs: int
    alert_to: list[str] | None
    daily_budget_usd: float | None
    monthly_budget_usd: float | None
    watch: list[str] | None
    remember: int | None


class ScheduleChanges(ScheduleOptions, total=False):
    name: str
    cron: str | None


class OneOffFields(TargetFields, total=False):
    title: str
    description: str
    run_at: Moment | None


class PreviewOptions(TypedDict, total=False):
    timezone: str
    after: Moment
    starts_at: Moment | None
    ends_at: Moment | None
    skip_dates: list[str] | None
    holidays: str | None
    paused_until: Moment | None
    count: int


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


class WriteOffChoice(TypedDict, total=False):
    id: UUID | str
    run_id: UUID | str
    schedule_id: UUID | str
    account: str
    tenant: str
