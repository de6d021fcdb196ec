"""An agent as a target: its fields, checks, defaults and summary."""

from collections.abc import Mapping
from typing import Any

from horus.accounts.models import BUDGETS, Account
from horus.core.cli.options import TARGET, from_json
from horus.core.errors import ValidationError
from horus.core.inputs import Name, Text, option
from horus.core.outbound.rules import Reach, mask
from tasks_app.models import Agent, Job
from tasks_app.targets.agent.watch import urls
from tasks_app.targets.base import AgentFinder, CostLimit, Payload, Target, lost_agent, spending_limits

MAX_PROMPT_CHARACTERS = 100_000


class OutputSchema(Payload):
    def to_internal_value(self, data: Any) -> Any:
        from tasks_app.targets.agent.output_schema import checks

        checks.check(schema := super().to_internal_value(data))
        return schema


class AgentFields(CostLimit):
    aliases = {"agentId": "agent", "agent_profile_name": "agent"}

    agent = Name(
        allow_null=True, **option(TARGET, "The agent to run. It needs a prompt.", "--agent", "--profile")
    )
    prompt = Text(
        allow_null=True,
        max_length=MAX_PROMPT_CHARACTERS,
        trim_whitespace=False,
        **option(TARGET, "What the agent is to do. It is read alone, so make it complete."),
    )
    output_schema = OutputSchema(
        allow_null=True,
        **option(TARGET, "A JSON Schema for the answer.", read=lambda text: from_json(text or "null")),
    )


def usable_agent(name: str, account: Account) -> Agent:
    agent = Agent.objects.filter(name=name).first()
    if agent is None or not agent.usable_by(account):
        raise ValidationError(
            {"agent": f"There is no active agent named {name} that {account.name} may use."}
        )
    return agent


def check(job: Job, fields: Mapping[str, Any], find_agent: AgentFinder) -> dict[str, Any]:
    agent = job.agent
    if "agent" in fields and (agent is None or agent.name != fields["agent"]):
        agent = find_agent(fields["agent"], job.owner)
    if not (fields.get("prompt", job.prompt) or "").strip():
        raise ValidationError({"prompt": "An agent needs a prompt."})
    reach = agent.fetch_reach if agent else Reach()
    watch = urls.checked(fields.get("watch", job.watch) or (), job.watch or (), reach)
    return {"agent": agent, "remember": fields.get("remember", job.remember) or 0, "watch": watch}


def summary(job: Job) -> dict[str, Any]:
    return {
        "Agent": job.agent or "Deleted",
        "Watches": "\n".join(map(mask, job.watch or ())),
        "Remembers": job.remember or None,
        "May spend": spending_limits(job),
    }


AGENT = Target(
    input=AgentFields,
    schedule_fields=("watch", "remember", *BUDGETS),
    check=check,
    max_attempts=1,
    executor="tasks_app.targets.agent.executor.AgentExecutor",
    lost_right=lost_agent,
    summary=summary,
    costs_money=True,
)
