"""A handler as a target: its fields, checks, defaults and summary."""

from collections.abc import Mapping
from typing import Any

from horus.accounts.models import BUDGETS, Account
from horus.core.cli.options import TARGET, optional
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.inputs import Name, option
from horus.core.text import MASK
from tasks_app.models import Agent, Job
from tasks_app.spending.endpoints import endpoints_of, why_not_meterable
from tasks_app.targets.base import AgentFinder, CostLimit, Payload, Target, lost_agent, spending_limits
from tasks_app.targets.handler import catalog, published
from tasks_app.targets.handler.built_in import shell_env


class HandlerFields(CostLimit):
    task = Name(
        allow_null=True, validators=[catalog.preload], **option(TARGET, "The declared Python handler to run.")
    )
    payload = Payload(
        allow_null=True,
        **option(TARGET, "For the handler.", mask=lambda value, row: shell_env.masked(row["task"], value)),
    )
    meter = Name(
        allow_null=True,
        **option(
            TARGET, "An agent whose provider the handler calls through Horus.", value="AGENT", read=optional
        ),
    )


def check(job: Job, fields: Mapping[str, Any], find_agent: AgentFinder) -> dict[str, Any]:
    if (name := fields.get("task", job.handler)) != job.handler:
        check_handler(name, job.owner, "task")
    payload = fields.get("payload", job.payload)
    if env := shell_env.of(name, payload):
        payload = payload | {"env": _env(env, shell_env.of(job.handler, job.payload))}
    checked = {"payload": payload}
    if "meter" in fields:
        meter = fields["meter"] and _meter(fields["meter"], job, find_agent)
        checked |= {"meter": meter, "is_metered": bool(meter)}
    return checked


def _meter(name: str, job: Job, find_agent: AgentFinder) -> Agent:
    if job.agent and job.agent.name == name:
        return job.agent
    try:
        agent = find_agent(name, job.owner)
    except ValidationError as error:
        raise ValidationError({"meter": error.detail["agent"]}) from None  # type: ignore[call-overload]
    if fault := why_not_meterable(endpoints_of(agent)[0]):
        raise ValidationError({"meter": fault})
    return agent


def _env(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """What was read masked may be sent back as it is."""
    try:
        return {name: stored[name] if value == MASK else value for name, value in given.items()}
    except KeyError as name:
        raise ValidationError({"payload": f"Give the value of {name} in env: none is stored."}) from None


def check_handler(name: str, owner: Account, field: str) -> None:
    if (allowed := published.may_use(name, owner)) is None:
        cause = f"No handler named {name} is declared in HORUS_TASK_MODULES, here or by a worker."
        # The error of a module may quote anything.
        failure = catalog.why_not_loaded() if owner.is_operator else None
        raise ValidationError({field: f"{cause} {failure}" if failure else cause})
    if not allowed:
        raise PermissionDenied({field: f"The account {owner.name} may not use the handler {name}."})


def lost_handler(name: str | None, owner: Account) -> str | None:
    """By this process's own modules, so that it needs no query."""
    handler = catalog.handlers().get(name) if name else None
    if handler and not handler.usable_by(owner.name, owner.is_operator):
        return f"The account {owner.name} may no longer use the handler {name}."
    return None


def summary(job: Job) -> dict[str, Any]:
    return {"Handler": job.handler, "Meter": job.agent, "May spend": spending_limits(job)}


HANDLER = Target(
    input=HandlerFields,
    schedule_fields=BUDGETS,
    check=check,
    executor="tasks_app.targets.handler.executor.HandlerExecutor",
    lost_right=lambda job: (
        lost_handler(job.handler, job.owner) or (lost_agent(job) if job.is_metered else None)
    ),
    summary=summary,
    costs_money=True,
    largest_batch=100,
)
