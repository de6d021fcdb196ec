"""What accounts and tenants have spent, beside what they may."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from django.contrib import admin
from django.db.models import Q, Sum

from horus.core import clock
from horus_server.console import fields, formats
from horus_server.console.forms import OperationForm
from horus_server.console.screens import Screen
from tasks_app.models import Usage
from tasks_app.spending.usage import start_of_day, start_of_month


class Spent(NamedTuple):
    today: Decimal | None = None
    month: Decimal | None = None


def spent(column: str, keys: Collection[Any]) -> Mapping[Any, Spent]:
    now = clock.now()
    calls = Usage.objects.filter(created_at__gte=start_of_month(now), **{f"{column}__in": keys})
    sums = calls.values_list(column).annotate(
        today=Sum("cost_usd", filter=Q(created_at__gte=start_of_day(now))), month=Sum("cost_usd")
    )
    return defaultdict(Spent, {key: Spent(today, month) for key, today, month in sums})


class BudgetForm(OperationForm):
    daily_budget_usd = fields.Dollars("Daily budget", "For a UTC day. Empty is no limit.")
    monthly_budget_usd = fields.Dollars("Monthly budget", "For a UTC month. Empty is no limit.")


class BudgetedScreen(Screen):
    usage_column: str

    def prepare(self, rows: Sequence[Any]) -> None:
        sums = spent(self.usage_column, [row.pk for row in rows])
        for row in rows:
            row.spent = sums[row.pk]

    @admin.display(description="Spent today")
    def today(self, row: Any) -> str:
        return formats.spending(row.spent.today, row.daily_budget_usd)

    @admin.display(description="This month")
    def month(self, row: Any) -> str:
        return formats.spending(row.spent.month, row.monthly_budget_usd)
