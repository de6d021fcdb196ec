"""Holds spending to the budgets of a run, its schedule, its account and its tenant.

A call is let through while what is spent, plus what calls in flight have reserved, is under every budget.
As long as no call costs more than it reserved, spending therefore passes a budget by less than one call.
"""

from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, Sum

from horus.accounts.models import Tenant
from horus.core import clock, money
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import Job, Reservation, Run, RunStatus, Usage
from tasks_app.spending.usage import start_of_day, start_of_month

_PERIODS = {"daily": start_of_day, "monthly": start_of_month}
_RECENT_CALLS = 20


class Budget(NamedTuple):
    name: str
    limit: Decimal
    # Chooses the usage and the reservations that count.
    scope: dict[str, Any]
    period: str | None = None


class Spent(Exception):
    def __init__(self, budget: Budget, unsettled: Decimal) -> None:
        self.is_periodic = budget.period is not None
        lifts = {"daily": " It lifts at midnight UTC.", "monthly": " It lifts with the next UTC month."}
        cause = f"The {budget.name}, {money.as_usd(budget.limit)}, is spent."
        if unsettled:
            cause += (
                f" That counts {money.as_usd(unsettled)} reserved for calls whose cost was never reported."
            )
        super().__init__(cause + lifts.get(budget.period or "", ""))

    @property
    def failure(self) -> Result:
        return Result.failure(str(self), retryable=False, out_of_budget=self.is_periodic)


def budgets_of(work: Work) -> list[Budget]:
    """As they stand now, so that a change reaches runs that are under way."""
    job, owner = work.job, work.job.owner
    holders: dict[str, tuple[str, dict[str, Any]]] = {
        "": (f"the schedule {job.name}", {"schedule_id": job.pk}),
        "owner__": (f"the account {owner.name}", {"owner_id": owner.pk}),
        "owner__tenant__": (f"the tenant {owner.tenant.name}", {"tenant_id": owner.tenant_id}),
    }
    columns = {f"{path}{period}_budget_usd": (path, period) for path in holders for period in _PERIODS}
    limits: Any = Job.objects.filter(pk=job.pk).values("max_cost_usd", *columns).first() or {}
    budgets = [
        Budget(f"{period} budget of {holders[path][0]}", limits[column], holders[path][1], period)
        for column, (path, period) in columns.items()
        if limits.get(column) is not None
    ]
    if limits.get("max_cost_usd") is not None:
        budgets.append(Budget("cost limit of one run", limits["max_cost_usd"], {"run_id": work.run_id}))
    return budgets


def has_room(budgets: list[Budget], but: UUID | None = None) -> bool:
    """False while only other calls' reservations are in the way. Raises Spent if a budget is."""
    now = clock.now()
    return all([_has_room(budget, now, but) for budget in budgets])  # noqa: C419 - any of them may raise


@transaction.atomic
def reserve(work: Work, budgets: list[Budget], call_id: UUID, likely_cost: Decimal, model: str) -> bool:
    """Reserve a call's cost, if the budgets have room. A repeat with the same id changes nothing."""
    owner = work.job.owner
    # Every budget of a run lies within its tenant, so this one lock orders all that share any of them.
    Tenant.objects.select_for_update(no_key=True).filter(pk=owner.tenant_id).values_list("pk").first()
    if not has_room(budgets, but=call_id):
        return False
    # A provider may count what Horus cannot see, so a call is taken to be as dear as its like have been.
    alike = Usage.objects.filter(tenant_id=owner.tenant_id, agent=str(work.job.agent), model=model)
    recent = alike.filter(created_at__gte=start_of_day(now := clock.now())).order_by("-created_at")
    costs = filter(None, recent.values_list("cost_usd", flat=True)[:_RECENT_CALLS])
    reservation = Reservation(
        id=call_id,
        run_id=work.run_id,
        schedule_id=work.job.schedule_id,
        owner_id=owner.pk,
        tenant_id=owner.tenant_id,
        cost_usd=round(max([likely_cost, *costs]), 10),
        created_at=now,
    )
    Reservation.objects.bulk_create([reservation], ignore_conflicts=True)
    return True


def release(call_id: UUID) -> None:
    """For a call that cost nothing."""
    Reservation.objects.filter(pk=call_id).delete()


def forfeit(call_id: UUID) -> None:
    """For a call that may have been billed, though its answer never came."""
    Reservation.objects.filter(pk=call_id).update(forfeited=True)


def _has_room(budget: Budget, now: datetime, but: UUID | None) -> bool:
    scope = budget.scope | ({"created_at__gte": _PERIODS[budget.period](now)} if budget.period else {})
    # Read before the usage: a call that is settled in between is then counted twice, rather than missed.
    in_flight = Q(
        Exists(Run.objects.filter(pk=OuterRef("run_id"), status=RunStatus.RUNNING)), forfeited=False
    )
    reservations = Reservation.objects.filter(**scope).filter(~Q(pk=but)).annotate(in_flight=in_flight)
    reserved = dict(reservations.values_list("in_flight").annotate(cost=Sum("cost_usd")))
    used = Usage.objects.filter(**scope).aggregate(cost=Sum("cost_usd", default=0))["cost"]
    spent = round(used + reserved.get(False, 0), 10)
    if spent >= budget.limit:
        raise Spent(budget, reserved.get(False, Decimal(0)))
    return bool(spent + reserved.get(True, 0) < budget.limit)
