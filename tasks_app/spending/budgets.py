"""Holds spending to the budgets of a run, its schedule, its account and its tenant.

A call is let through while what is spent, plus what calls in flight have reserved, is under every budget.
As long as no call costs more than it reserved, spending therefore passes a budget by less than one call.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction

from horus.accounts.models import Account, Tenant
from horus.core import clock, money
from tasks_app.lifecycle.work import ReachedBudget, Result, SpentBudget, Work
from tasks_app.models import Job, Reservation, SkipReason, Usage
from tasks_app.models.traces import MODEL_PREFIX, MODEL_PREFIX_CHARACTERS
from tasks_app.spending import ledger, totals
from tasks_app.spending.totals import Holder, Periods, Sums
from tasks_app.spending.usage import start_of_day, start_of_next_month

_PERIODS = ("daily", "monthly")
_HOLDERS = {Job: Holder.SCHEDULE, Account: Holder.ACCOUNT, Tenant: Holder.TENANT}
_RECENT_CALLS = 20


class Budget(NamedTuple):
    holder: Holder
    holder_id: UUID | int
    holder_name: str
    limit: Decimal
    period: str | None = None

    @property
    def key(self) -> str:
        return self.holder.key(self.holder_id)

    @property
    def name(self) -> str:
        if self.period is None:
            return "cost limit of one run"
        return f"{self.period} budget of the {self.holder} {self.holder_name}"

    def sums_in(self, used: Mapping[str, Periods]) -> Sums:
        periods = used[self.key]
        return periods.daily if self.period == "daily" else periods.monthly

    def lifts_at(self, now: datetime) -> datetime:
        """Of one that has a period."""
        return start_of_day(now) + timedelta(days=1) if self.period == "daily" else start_of_next_month(now)


class Spent(Exception):
    def __init__(self, budget: Budget, sums: Sums, now: datetime) -> None:
        self.is_periodic = budget.period is not None
        self.budget = SpentBudget(budget.name, budget.lifts_at(now)) if budget.period else None
        self._reached = None
        if period := budget.period:
            self._reached = ReachedBudget(
                budget.key, budget.holder, budget.holder_name, period, budget.limit, budget.lifts_at(now)
            )
        lifts = {"daily": " It lifts at midnight UTC.", "monthly": " It lifts with the next UTC month."}
        cause = f"The {budget.name}, {money.as_usd(budget.limit)}, is spent."
        if sums.written_off:
            cause += (
                f" That counts {money.as_usd(sums.spent)} of known cost, and a write-off of "
                f"{money.as_usd(sums.written_off)} reserved for calls whose cost was never reported."
            )
        super().__init__(cause + lifts.get(budget.period or "", ""))

    @property
    def failure(self) -> Result:
        return Result.failure(
            str(self), retryable=False, out_of_budget=self.is_periodic, reached_budget=self._reached
        )

    @property
    def skip(self) -> Result:
        """For a run that has done no work yet."""
        return Result.skipped(SkipReason.BUDGET, str(self), self.budget)._replace(
            reached_budget=self._reached
        )


def budgets_on(holder: Job | Account | Tenant) -> list[Budget]:
    """Those that are set on this schedule's job, account or tenant."""
    return [
        Budget(_HOLDERS[type(holder)], holder.pk, holder.name, limit, period)
        for period in _PERIODS
        if (limit := getattr(holder, f"{period}_budget_usd")) is not None
    ]


def budgets_of(work: Work) -> list[Budget]:
    """As they stand now, so that a change reaches runs that are under way."""
    job, owner = work.job, work.job.owner
    schedule = work.followed_up or job
    holders: dict[str, tuple[Holder, UUID | int, str]] = {
        "conversation__source__" if work.followed_up else "": (Holder.SCHEDULE, schedule.pk, schedule.name),
        "owner__": (Holder.ACCOUNT, owner.pk, owner.name),
        "owner__tenant__": (Holder.TENANT, owner.tenant_id, owner.tenant.name),
    }
    columns = {f"{path}{period}_budget_usd": (path, period) for path in holders for period in _PERIODS}
    limits: Any = Job.objects.filter(pk=job.pk).values("max_cost_usd", *columns).first() or {}
    budgets = [
        Budget(*holders[path], limits[column], period)
        for column, (path, period) in columns.items()
        if limits.get(column) is not None
    ]
    if limits.get("max_cost_usd") is not None:
        budgets.append(Budget(Holder.RUN, work.run_id, job.name, limits["max_cost_usd"]))
    return budgets


def has_room(budgets: list[Budget], but: UUID | None = None) -> bool:
    """False while only other calls' reservations are in the way. Raises Spent if a budget is."""
    return _has_room(budgets, clock.now(), but)


@transaction.atomic
def reserve(work: Work, budgets: list[Budget], call_id: UUID, likely_cost: Decimal, model: str) -> bool:
    """Reserve a call's cost, if the budgets have room. A repeat with the same id changes nothing."""
    owner = work.job.owner
    # Every budget of a run lies within its tenant, so this one lock orders all that share any of them.
    Tenant.objects.select_for_update(no_key=True).filter(pk=owner.tenant_id).values_list("pk").first()
    if not _has_room(budgets, now := clock.now(), but=call_id):
        return False
    # A provider may count what Horus cannot see, so a call is taken to be as dear as its like have been.
    alike = Usage.objects.alias(prefix=MODEL_PREFIX).filter(
        tenant_id=owner.tenant_id, agent=str(work.job.agent), prefix=model[:MODEL_PREFIX_CHARACTERS]
    )
    recent = alike.filter(created_at__gte=start_of_day(now)).order_by("-created_at")
    costs = filter(None, recent.values_list("cost_usd", flat=True)[:_RECENT_CALLS])
    reservation = Reservation(
        id=call_id,
        run_id=work.run_id,
        schedule_id=(work.followed_up or work.job).schedule_id,
        owner_id=owner.pk,
        tenant_id=owner.tenant_id,
        cost_usd=round(max([likely_cost, *costs]), totals.PLACES),
        created_at=now,
    )
    Reservation.objects.bulk_create([reservation], ignore_conflicts=True)
    return True


def release(call_id: UUID) -> None:
    """For a call that cost nothing."""
    ledger.remove(Reservation.objects.filter(pk=call_id))


def forfeit(call_id: UUID) -> None:
    """For a call that may have been billed, though its answer never came."""
    ledger.write_off(Reservation.objects.filter(pk=call_id))


def _has_room(budgets: list[Budget], now: datetime, but: UUID | None) -> bool:
    used, is_free = totals.read({budget.key for budget in budgets}, now, but), True
    # Of several that are spent, the one to name is the one that lifts last.
    for budget in sorted(budgets, key=lambda budget: budget.period or "", reverse=True):
        sums = budget.sums_in(used)
        if sums.spent + sums.written_off >= budget.limit:
            raise Spent(budget, sums, now)
        is_free &= sums.spent + sums.written_off + sums.reserved < budget.limit
    return is_free
