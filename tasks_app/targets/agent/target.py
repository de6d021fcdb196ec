"""An agent as a target: its fields, their checks and its defaults."""

from collections.abc import Mapping
from typing import Any

from horus.accounts.models import Account
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Name, Text
from horus.core.money import Dollars
from tasks_app.models import Agent, Job
from tasks_app.targets.base import AgentFinder, Payload, Target
from tasks_app.targets.handler.target import check_handler

MAX_PROMPT_CHARACTERS = 100_000


class OutputSchema(Payload):
    def to_internal_value(self, data: Any) -> Any:
        from tasks_app.targets.agent.output_schema import checks

        checks.check(schema := super().to_internal_value(data))
        return schema


class AgentFields(Input):
    aliases = {"agentId": "agent", "agent_profile_name": "agent"}

    agent = Name(required=False, allow_null=True)
    prompt = Text(required=False, allow_null=True, max_length=MAX_PROMPT_CHARACTERS, trim_whitespace=False)
    gate = Name(
        required=False, allow_null=True, help_text="A handler that runs first. A false result ends the task."
    )
    output_schema = OutputSchema(required=False, allow_null=True, help_text="A JSON Schema for the answer.")
    max_cost_usd = Dollars(help_text="A run stops once it has cost this much.")


def usable_agent(name: str, account: Account) -> Agent:
    agent = Agent.objects.filter(name=name).first()
    if agent is None or not agent.usable_by(account):
        raise ValidationError(
            {"agent": f"There is no active agent named {name} that {account.name} may use."}
        )
    return agent


def apply(job: Job, fields: Mapping[str, Any], find_agent: AgentFinder) -> None:
    if "agent" in fields and (job.agent is None or job.agent.name != fields["agent"]):
        job.agent = find_agent(fields["agent"], job.owner)
    job.prompt = fields.get("prompt", job.prompt) or ""
    if not job.prompt.strip():
        raise ValidationError({"prompt": "An agent needs a prompt."})
    if (gate := fields.get("gate")) and gate != job.gate:
        check_handler(gate, job.owner, "gate")
    job.remember = fields.get("remember", job.remember) or 0
    for name in ("gate", "output_schema", "max_cost_usd", "daily_budget_usd", "monthly_budget_usd"):
        setattr(job, name, fields.get(name, getattr(job, name)))


AGENT = Target(
    input=AgentFields,
    schedule_fields=("remember", "daily_budget_usd", "monthly_budget_usd"),
    apply=apply,
    max_attempts=1,
)
