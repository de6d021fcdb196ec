from typing import Annotated

from typer import Option

from horus.accounts.operations import BudgetInput
from horus.core.cli.field_options import FieldOptions

Owner = Annotated[str, Option("--owner", metavar="NAME", help="Act as this account.")]
BUDGET_OPTIONS = FieldOptions({**BudgetInput().fields})
