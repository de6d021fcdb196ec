"""What the API answers with.

A newer server may add fields, which are kept, and statuses or kinds, which is why those are plain strings.
"""

from datetime import date, datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field


class Shape(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)


class Versioned(Shape):
    # The connection fills it in. It is not a field, so that a listed item equals the same one read alone.
    @cached_property
    def etag(self) -> str | None:
        """The ETag header that it came with, to pass as `if_match`. An item of a list has none."""
        return None


class Page(Shape):
    next: str | None


class Refusal(Shape):
    detail: str
    errors: dict[str, list[str]] = {}


class Health(Shape):
    status: str
    version: str
    scheduler: str


class Rights(Shape):
    model_config = ConfigDict(extra="ignore")

    can_schedule: bool
    can_view_tenant: bool


class Budget(Shape):
    holder: str
    name: str
    period: str
    limit_usd: float
    spent_usd: float
    reserved_usd: float
    written_off_usd: float
    lifts_at: datetime


class Tenant(Shape):
    name: str
    active: bool
    daily_budget_usd: float | None
    monthly_budget_usd: float | None
    budgets: list[Budget]
    erasure_id: UUID | None
    created_at: datetime


class Account(Shape):
    name: str
    kind: str
    tenant: str
    email: str
    timezone: str = ""
    active: bool
    roles: list[str]
    callback_prefixes: list[str]
    daily_budget_usd: float | None
    monthly_budget_usd: float | None
    budgets: list[Budget]
    erasure_id: UUID | None
    created_at: datetime


class Erasure(Shape):
    id: UUID
    kind: str
    status: str
    created_at: datetime
    finished_at: datetime | None

    @property
    def is_under_way(self) -> bool:
        return self.finished_at is None


class AccountRights(Shape):
    can_schedule: bool
    can_manage_tenant: bool
    is_operator: bool
    max_schedules: int | None


class Me(Shape):
    account: Account
    rights: AccountRights
    budgets: list[Budget]
    handlers: list[str] = []
    acting_operator: str | None


class SigningSecret(Shape):
    secret: str = Field(repr=False)


class Key(Shape):
    id: UUID
    account: str
    prefix: str
    label: str
    created_at: datetime
    expires_at: datetime | None


class IssuedKey(Key):
    key: str = Field(repr=False)


class Role(Shape):
    name: str
    can_schedule: bool
    can_manage_tenant: bool
    granted_by_settings: list[str]


class WriteOff(Shape):
    id: UUID
    run_id: UUID
    schedule_id: UUID | None
    account: str | None
    tenant: str | None
    cost_usd: float
    created_at: datetime


class Released(Shape):
    released: int
    released_usd: float


class Follower(Shape):
    id: UUID
    name: str


class FailedDelivery(Shape):
    task_id: UUID
    to: str
    at: datetime
    error: str | None


class Schedule(Versioned):
    id: UUID
    name: str
    kind: str
    owner: str
    cron: str
    cron_description: str
    warnings: list[str] = []
    timezone: str
    jitter_secs: int
    starts_at: datetime | None
    ends_at: datetime | None
    skip_dates: list[str] = []
    holidays: str | None = None
    paused_until: datetime | None = None
    webhook: str | None = None
    webhook_url: str | None = None
    webhook_secret: str | None = Field(None, repr=False)
    after: str | None = None
    after_on: str = "success"
    batch_secs: int = 0
    inputs_waiting: int = 0
    after_id: UUID | None = None
    followers: list[Follower] = []
    failed_run_id: UUID | None = None
    failed_deliveries: list[FailedDelivery] = []
    enabled: bool
    suspended_reason: str | None
    catch_up_policy: str
    overlap: str
    max_attempts: int | None
    retry_delay_secs: int
    retry_backoff: float = 1
    timeout_secs: int
    agent: str | None
    prompt: str | None
    watch: list[str] | None
    remember: int | None
    gate: str | None
    output_schema: Any
    handler_url: str | None
    method: str | None
    headers: dict[str, str] | None
    body: Any
    task: str | None
    payload: Any
    meter: str | None = None
    metadata: dict[str, str] = {}
    deliver_to: list[str]
    answer_links: str = "email"
    alert_to: list[str]
    max_cost_usd: float | None
    daily_budget_usd: float | None
    monthly_budget_usd: float | None
    month_cost_usd: float | None
    month_forecast_usd: float | None = None
    unpriced: bool = False
    budgets: list[Budget] = []
    next_run_at: datetime | None
    last_run_at: datetime | None
    last_success_at: datetime | None
    last_trace_id: UUID | None
    upcoming: list[datetime]
    created_at: datetime
    updated_at: datetime


class Preview(Shape):
    cron: str
    cron_description: str
    warnings: list[str] = []
    timezone: str
    upcoming: list[datetime]


class BackfillPlan(Shape):
    slots: int
    dry_run: bool
    estimated_cost_usd: float | None


class Backfill(Shape):
    status: str
    from_: datetime = Field(alias="from")
    to: datetime
    slots: int
    done: int
    failed: int
    failed_slots: list[datetime]
    next_slot: datetime | None
    created_at: datetime


class Discarded(Shape):
    discarded: int


class Entry(Shape):
    name: str
    cron: str
    kind: str
    handler_url: str | None
    timeout_secs: int
    enabled: bool
    jitter_secs: int
    alert_to: list[str]
    registered_at: int
    last_run: int | None


class Registered(Shape):
    ok: bool
    warnings: list[str] = []


class Cancelled(Shape):
    cancelled: bool


class RunUsage(Shape):
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None


class Run(Shape):
    id: UUID
    task_id: UUID
    schedule_id: UUID | None
    attempt: int
    status: str
    outcome: str | None
    error: str | None
    output: Any
    question: str | None
    question_id: UUID | None = None
    awaiting: str | None
    waiting_for: str | None = None
    resumes: int = 0
    thread_id: UUID | None
    trace_id: UUID | None
    slot: datetime | None
    due_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    usage: RunUsage | None

    @property
    def is_under_way(self) -> bool:
        """False once it has ended, and while it waits for a person."""
        return self.status in ("queued", "running")


class Task(Shape):
    task_id: UUID
    parent_id: UUID | None
    title: str
    description: str
    metadata: dict[str, str] = {}
    kind: str
    status: str
    reason: str | None
    budget: str | None = None
    budget_lifts_at: datetime | None = None
    last_slot: datetime | None
    missed_slots: int
    missed_slots_exact: bool
    trigger: str
    schedule_id: UUID | None
    slot: datetime | None
    agent_profile_name: str | None
    trace_id: UUID | None
    created_at: datetime
    updated_at: datetime


class TaskWithRuns(Task):
    input: Any = None
    runs: list[Run]

    @property
    def is_under_way(self) -> bool:
        """False once its last attempt has ended, and while it waits for a person."""
        return self.status in ("pending", "running") and all(run.status != "paused" for run in self.runs)


class Step(Shape):
    type: str
    name: str
    started_at: datetime
    duration_ms: int
    input: Any
    output: Any
    error: str | None


class Trace(Shape):
    trace_id: UUID
    run_id: UUID
    status: str
    started_at: datetime
    duration_ms: int | None
    error: str | None


class TraceWithSteps(Trace):
    steps: list[Step]


class Agent(Shape):
    id: UUID
    name: str
    description: str


class AgentProfile(Agent):
    instructions: str
    model: str
    base_url: str
    api_key_env: str
    api_key_secret: str
    model_settings: dict[str, Any]
    input_price: float | None
    output_price: float | None
    cache_read_price: float | None
    cache_write_price: float | None
    fallbacks: list[dict[str, Any]]
    max_steps: int
    max_output_tokens: int | None
    max_concurrency: int | None
    requests_per_minute: int | None
    context_tokens: int | None
    resume: bool
    tools: list[str]
    needs_approval: list[str]
    outcome_tools: bool
    mcp_servers: list[dict[str, Any]]
    fetch_networks: list[str]
    active: bool
    tenants: list[str]
    roles: list[str]
    unpriced: bool
    created_at: datetime
    updated_at: datetime


class Channel(Shape):
    id: UUID
    name: str
    url: str
    tenants: list[str]
    created_at: datetime


class Conversation(Shape):
    id: UUID
    title: str
    agent: str | None
    owner: str
    unattended: bool
    schedule_id: UUID | None
    created_at: datetime
    updated_at: datetime


class Decision(Shape):
    question_id: UUID
    verdict: str
    by: str
    at: datetime
    reason: str | None


class Message(Shape):
    role: str
    content: str
    tool: str | None
    arguments: Any
    decision: Decision | None = None
    created_at: datetime | None
    html: str | None = None
    question_html: str | None = None


class Transcript(Conversation):
    messages: list[Message]
    question: str | None
    question_html: str | None = None
    question_id: UUID | None = None
    awaiting: str | None
    run_id: UUID | None


class UsageTotal(RunUsage):
    calls: int
    unpriced_calls: int


class UsageGroup(UsageTotal):
    schedule_id: UUID | None = None
    schedule: str | None = None
    agent: str | None = None
    model: str | None = None
    owner: str | None = None
    tenant: str | None = None
    tenant_erased_at: datetime | None = None
    day: date | None = None


class UsageReport(Shape):
    usage: list[UsageGroup]
    total: UsageTotal
    days: list[UsageGroup] | None = None
    counted_since: datetime | None = None


class Secret(Shape):
    name: str
    created_at: datetime
    updated_at: datetime


class Subscription(Shape):
    id: UUID
    owner: str
    url: str
    types: list[str]
    created_at: datetime


class NewSubscription(Subscription):
    secret: str = Field(repr=False)


class EventData(Shape):
    """What every event has. The fields of its type, such as `question` or `budget`, are attributes too."""

    task_id: UUID | None
    run_id: UUID | None
    schedule_id: UUID | None
    name: str
    owner: str
    tenant: str
    metadata: dict[str, str]
    output: Any
    error: str | None
    usage: RunUsage | None


class Event(Shape):
    id: UUID
    type: str
    created_at: datetime
    data: EventData
