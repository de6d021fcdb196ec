"""Warnings of a budget that would fail every run, because the price of the agent's model is unknown."""

from collections.abc import Iterable

from django.db.models import Q

from horus.accounts.models import BUDGETS, Account, Tenant
from tasks_app.models import Agent, Job, Origin
from tasks_app.spending import prices
from tasks_app.spending.budgets import budgets_on


def warnings_about_job(job: Job, owner: Account) -> list[str]:
    if (agent := job.agent) is None:
        return []
    is_bound = (
        job.max_cost_usd is not None or budgets_on(job) or budgets_on(owner) or budgets_on(owner.tenant)
    )
    return _warnings(agent) if is_bound else []


def warnings_about_holder(holder: Account | Tenant) -> list[str]:
    """One for each unpriced agent that may be used under its budgets."""
    if not budgets_on(holder):
        return []
    return [
        warning
        for agent in Agent.objects.order_by("name")
        for warning in _warnings(agent)
        if any(map(agent.usable_by, _accounts_of(holder)))
    ]


def warnings_about_agent(agent: Agent) -> list[str]:
    """If a budget binds one of its schedules."""
    paths = [f"{holder}{budget}" for holder in ("", "owner__", "owner__tenant__") for budget in BUDGETS]
    is_bound = Q(*((f"{path}__isnull", False) for path in (*paths, "max_cost_usd")), _connector=Q.OR)
    schedules = Job.objects.filter(is_bound, origin=Origin.SCHEDULE, agent=agent)
    return _warnings(agent) if schedules.exists() else []


def _accounts_of(holder: Account | Tenant) -> Iterable[Account]:
    if isinstance(holder, Account):
        return [holder]
    accounts = Account.objects.filter(tenant=holder).select_related("tenant").prefetch_related("groups")
    return accounts.iterator(chunk_size=500)


def _warnings(agent: Agent) -> list[str]:
    if not (models := prices.unpriced_models(agent)):
        return []
    return [
        f"The agent {agent.name} is unpriced, so under a budget its model calls are refused. "
        f"An operator must set an input and an output price for {' and '.join(models)}."
    ]
