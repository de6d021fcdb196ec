"""The interface of a kind of target. Each kind's folder has a `target.py` that fills it in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from horus.accounts.models import Account
from horus.core.cli.options import LIMITS
from horus.core.errors import ValidationError
from horus.core.inputs import Input, option
from horus.core.money import Dollars, as_usd
from horus.core.text import compact_json
from tasks_app.models import Agent, Job, Run, Step

MAX_PAYLOAD_BYTES = 256 * 1024

AgentFinder = Callable[[str, Account], Agent]


@dataclass(frozen=True, kw_only=True)
class Target:
    # Its fields, of which the first chooses the kind, and the names of any that only a schedule has.
    input: type[Input]
    schedule_fields: tuple[str, ...] = ()
    # Checks the given fields against the job and its owner's rights. They are then stored as they were
    # given, but for those that it returns.
    check: Callable[[Job, Mapping[str, Any], AgentFinder], dict[str, Any]]
    timeout_secs: int = 300
    longest_timeout_secs: int = 1800
    max_attempts: int = 3
    # The dotted path of its `Executor`, which only a worker imports.
    executor: str
    # Asked as a run starts: why the job's owner may no longer do this, if so.
    lost_right: Callable[[Job], str | None] = lambda job: None
    # What a schedule's page says of the job, by label. A row is shown as a link to it.
    summary: Callable[[Job], dict[str, Any]]
    # The steps of a trace that are derived from the run, and not stored.
    derived_steps: Callable[[Run], list[Step]] = lambda run: []
    # Its runs can have usage.
    costs_money: bool = False
    # Runs in one message, and messages kept in the queue for each worker.
    batch_sizes: tuple[int, int] = (1, 20)
    # While its runs go quickly, a message grows to hold this many.
    largest_batch: int = 1
    # Its runs are tiny and many: they start bare (see `Work`), and storing results waits for the rest to go.
    high_volume: bool = False


class CostLimit(Input):
    """A field of each kind that can spend money."""

    max_cost_usd = Dollars(**option(LIMITS, "A run stops once it has cost this much."))


def lost_agent(job: Job) -> str | None:
    if job.agent is None:
        return "Its agent was deleted."
    if not job.agent.usable_by(job.owner):
        return f"The account {job.owner.name} may no longer use the agent {job.agent.name}."
    return None


def spending_limits(job: Job) -> str:
    limits = {"a run": job.max_cost_usd, "a day": job.daily_budget_usd, "a month": job.monthly_budget_usd}
    return "\n".join(f"{as_usd(most)} {per}" for per, most in limits.items() if most is not None)


class Payload(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        value = super().to_internal_value(data)
        if len(compact_json(value).encode()) > MAX_PAYLOAD_BYTES:
            raise ValidationError("It is larger than 256 KB.")
        return value
