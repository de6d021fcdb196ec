"""What the screens of tenants, accounts and schedules show of their budgets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from horus.accounts.models import Account, Tenant
from horus.core import clock
from horus_server.console import fields, formats
from horus_server.console.admin.spending import usage
from horus_server.console.forms import OperationForm
from horus_server.console.screens import Screen
from schedules.models import Schedule
from schedules.spending import Spending
from tasks_app.models import Reservation
from tasks_app.spending import totals, unpriced
from tasks_app.spending.budgets import Budget, budgets_on
from tasks_app.spending.totals import Holder, Sums
from tasks_app.spending.usage import start_of_month, start_of_next_month

Budgeted = Tenant | Account | Schedule


@dataclass(frozen=True)
class Standing:
    """How one budget stands. `console/budget_rows.html` shows a list of them."""

    holder: Budgeted
    budget: Budget
    sums: Sums
    lifts_at: datetime
    month_forecast: Decimal | None

    @property
    def is_used_up(self) -> bool:
        return self.sums.spent + self.sums.written_off >= self.budget.limit

    @property
    def will_run_out(self) -> bool:
        forecast = (self.month_forecast or 0) + self.sums.written_off
        return self.budget.period == "monthly" and not self.is_used_up and forecast > self.budget.limit

    @property
    def write_offs_url(self) -> str:
        return formats.address(Reservation, "changelist", None, **{self.budget.holder.column: self.holder.pk})


def standings(holders: Sequence[Budgeted]) -> list[Standing]:
    """Of each budget that is set on these. Schedules come with their jobs and agents."""
    now = clock.now()
    spending = Spending([each for each in holders if isinstance(each, Schedule)], now)
    budgets = [(each, budgets_on(each.job if isinstance(each, Schedule) else each)) for each in holders]
    used = totals.read({budget.key for _, own in budgets for budget in own}, now)

    def of(holder: Budgeted, own: list[Budget]) -> Iterator[Standing]:
        month = used[own[0].key].monthly
        forecast = spending.forecast(holder) if isinstance(holder, Schedule) else _at_this_pace(month, now)
        return (Standing(holder, each, each.sums_in(used), each.lifts_at(now), forecast) for each in own)

    return [standing for holder, own in budgets if own for standing in of(holder, own)]


def _at_this_pace(month: Sums, now: datetime) -> Decimal:
    first = start_of_month(now)
    # A month's first minutes say little of the rest.
    elapsed = max(now - first, timedelta(days=1))
    return month.spent * Decimal((start_of_next_month(now) - first) / elapsed)


def add_sums(rows: Sequence[Any], holder: Holder) -> None:
    """Give each row its daily and monthly `sums`."""
    used = totals.read([holder.key(row.pk) for row in rows], clock.now())
    for row in rows:
        row.sums = used[holder.key(row.pk)]


class BudgetForm(OperationForm):
    daily_budget_usd = fields.Dollars("Daily budget", "For a UTC day. Empty is no limit.")
    monthly_budget_usd = fields.Dollars("Monthly budget", "For a UTC month. Empty is no limit.")

    def warnings(self, saved: Account | Tenant) -> Iterable[str]:
        return unpriced.warnings_about_holder(saved)


class BudgetedScreen(Screen):
    holder: Holder

    def prepare(self, rows: Sequence[Any]) -> None:
        add_sums(rows, self.holder)

    @admin.display(description="Spent today")
    def today(self, row: Any) -> str:
        return formats.spending(row.sums.daily, row.daily_budget_usd)

    @admin.display(description="This month")
    def month(self, row: Any) -> str:
        return formats.spending(row.sums.monthly, row.monthly_budget_usd)

    def month_so_far(self, row: Any, **filters: str) -> str:
        """Links to the calls."""
        month = row.sums.monthly
        return usage.link(formats.cost(month.spent, month.unpriced_calls), **filters)

    def details(self, request: HttpRequest, row: Any) -> Mapping[str, Any]:
        return {"standings": standings([row, row.tenant] if isinstance(row, Account) else [row])}
