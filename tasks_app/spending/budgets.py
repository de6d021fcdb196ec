"""Holds spending to the budgets of a run, its schedule, its account and its tenant.

A call is let through while what is spent, plus what calls in flight have reserved, is under every budget.
As long as no call costs more than it reserved, spending therefore passes a budget by less than one call.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.db import connection, transaction

from horus.accounts.models import Account, Tenant
from horus.core import clock, money
from horus.core.db import sql
from tasks_app.lifecycle.work import ReachedBudget, Result, SpentBudget, Work
from tasks_app.models import Job, Reservation, SkipReason
from tasks_app.models.traces import MODEL_PREFIX_CHARACTERS
from tasks_app.spending import ledger, totals
from tasks_app.spending.totals import Holder, Periods, Sums
from tasks_app.spending.usage import start_of_day, start_of_next_month

_PERIODS = ("daily", "monthly")
_HOLDERS: dict[type, Holder] = {Job: Holder.SCHEDULE, Account: Holder.ACCOUNT, Tenant: Holder.TENANT}
_RECENT_CALLS = 20
# As the index `usage_by_model` has it.
_MODEL = f"SUBSTR(model, 1, {MODEL_PREFIX_CHARACTERS})"

# Every model call waits for these, and building or planning them takes longer than running them.
_LIMITS = """
    SELECT 'schedule', daily_budget_usd, monthly_budget_usd, CAST(NULL AS numeric)
    FROM tasks_app_job WHERE id = %(schedule)s
    UNION ALL
    SELECT 'account', daily_budget_usd, monthly_budget_usd, NULL FROM accounts_account WHERE id = %(owner)s
    UNION ALL
    SELECT 'tenant', daily_budget_usd, monthly_budget_usd, NULL FROM accounts_tenant WHERE id = %(tenant)s
    UNION ALL
    SELECT 'run', NULL, NULL, max_cost_usd FROM tasks_app_job WHERE id = %(job)s
"""
# Every budget of a run lies within its tenant, so this one lock orders all that share any of them.
_LOCK_TENANT = "SELECT 1 FROM accounts_tenant WHERE id = %(tenant)s FOR NO KEY UPDATE"
# A provider may count what Horus cannot see, so a call is taken to be as dear as its like have been.
# With `=` for BETWEEN, PostgreSQL may walk the index of times instead, past every other model's calls.
_RESERVE = f"""
    WITH recent AS (
        SELECT cost_usd, created_at FROM tasks_app_usage
        WHERE tenant_id = %(tenant)s AND agent = %(agent)s AND {_MODEL} BETWEEN %(model)s AND %(model)s
        ORDER BY {_MODEL} DESC, created_at DESC LIMIT {_RECENT_CALLS}
    ),
    costs AS (
        SELECT cost_usd FROM recent WHERE created_at >= %(midnight)s
        UNION ALL SELECT CAST(%(cost)s AS numeric)
    )
    INSERT INTO tasks_app_reservation
        (id, run_id, schedule_id, owner_id, tenant_id, forfeited, created_at, cost_usd)
    VALUES (
        %(id)s, %(run)s, %(schedule)s, %(owner)s, %(tenant)s, false, %(now)s,
        (SELECT MAX(cost_usd) FROM costs)
    )
    ON CONFLICT DO NOTHING RETURNING id
"""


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
        Budget(_HOLDERS[holder._meta.model], holder.pk, holder.name, limit, period)
        for period in _PERIODS
        if (limit := getattr(holder, f"{period}_budget_usd")) is not None
    ]


def budgets_of(work: Work) -> list[Budget]:
    """As they stand now, so that a change reaches runs that are under way."""
    job, owner = work.job, work.job.owner
    schedule = work.followed_up or job
    ids = {"job": job.pk.hex, "schedule": schedule.pk.hex, "owner": owner.pk, "tenant": owner.tenant_id}
    holders: dict[Holder, tuple[UUID | int, str]] = {
        Holder.SCHEDULE: (schedule.pk, schedule.name),
        Holder.ACCOUNT: (owner.pk, owner.name),
        Holder.TENANT: (owner.tenant_id, owner.tenant.name),
        Holder.RUN: (work.run_id, job.name),
    }
    limits = {holder: amounts for holder, *amounts in sql.prepared_rows(_LIMITS, **ids)}
    return [
        Budget(holder, *identity, totals.as_decimal(limit), period)
        for holder, identity in holders.items()
        for period, limit in zip((*_PERIODS, None), limits.get(holder, ()), strict=False)
        if limit is not None
    ]


def has_room(budgets: list[Budget], but: UUID | None = None) -> bool:
    """False while only other calls' reservations are in the way. Raises Spent if a budget is."""
    return _has_room(budgets, clock.now(), but)


@transaction.atomic
def reserve(work: Work, budgets: list[Budget], call_id: UUID, likely_cost: Decimal, model: str) -> bool:
    """Reserve a call's cost, if the budgets have room. A repeat with the same id changes nothing."""
    owner = work.job.owner
    if connection.features.has_select_for_update:
        sql.prepared_rows(_LOCK_TENANT, tenant=owner.tenant_id)
    if not _has_room(budgets, now := clock.now(), but=call_id):
        return False
    schedule_id = (work.followed_up or work.job).schedule_id
    sql.prepared_rows(
        _RESERVE,
        id=call_id.hex,
        run=work.run_id.hex,
        schedule=schedule_id and schedule_id.hex,
        owner=owner.pk,
        tenant=owner.tenant_id,
        agent=str(work.job.agent),
        model=model[:MODEL_PREFIX_CHARACTERS],
        cost=round(likely_cost, totals.PLACES),
        midnight=sql.parameter(start_of_day(now)),
        now=sql.parameter(now),
    )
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
