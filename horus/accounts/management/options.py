from typing import Annotated

from typer import Option

from horus.accounts.models import BUDGETS, Budgeted
from horus.accounts.operations import BudgetInput
from horus.core import money
from horus.core.cli.field_options import FieldOptions

Owner = Annotated[str, Option("--owner", metavar="NAME", help="Act as this account.")]
BUDGET_OPTIONS = FieldOptions({**BudgetInput().fields})
BUDGET_HEADINGS = ("daily budget", "monthly budget")


def budget_cells(holder: Budgeted) -> list[str | None]:
    return [None if (limit := getattr(holder, name)) is None else money.as_usd(limit) for name in BUDGETS]
