from typing import Annotated

from typer import Option

from horus.accounts.models import BUDGETS, Budgeted
from horus.core import money
from horus.core.cli.commands import given
from horus.core.cli.options import dollars

Owner = Annotated[str, Option("--owner", metavar="NAME", help="Act as this account.")]
DailyBudget = Annotated[str | None, Option("--daily-budget", metavar="USD", help="For a UTC day, or none.")]
MonthlyBudget = Annotated[
    str | None, Option("--monthly-budget", metavar="USD", help="For a UTC month, or none.")
]


def budget_fields(daily: str | None, monthly: str | None) -> dict[str, str | None]:
    typed = given(daily_budget_usd=daily, monthly_budget_usd=monthly)
    return {name: dollars(text) for name, text in typed.items()}


def budget_cells(holder: Budgeted) -> list[str | None]:
    return [None if (limit := getattr(holder, name)) is None else money.as_usd(limit) for name in BUDGETS]
