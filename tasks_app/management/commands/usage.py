import csv
import io
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.core.cli import commands
from horus.core.cli.terminal import AsJson, table
from horus.core.text import one_line
from tasks_app.api.usage import UsageReportSerializer
from tasks_app.spending import usage
from tasks_app.spending.usage import By

SUMS = ("calls", "unpriced_calls", *usage.TOKENS, "cost_usd")
HEADINGS = ("calls", "unpriced", "input", "output", "cache read", "cache write", "cost")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class Command(commands.DataCommand):
    help = "Sum up tokens and cost."

    def handle(
        self,
        since: Annotated[
            str | None, Option(metavar="WHEN", help="A period such as 24h, or a date. The default is 7d.")
        ] = None,
        by: Annotated[By, Option(help="How to group the calls.")] = By.SCHEDULE,
        run_id: Annotated[str | None, Option(metavar="ID", help="Only the calls of this run.")] = None,
        format: Format = Format.TABLE,
        owner: Owner = accounts.ADMIN,
        json: AsJson = False,
    ) -> None:
        report = usage.report(accounts.named(owner), commands.given(since=since, by=by, run_id=run_id))
        keys = (by, "owner") if by == By.SCHEDULE else (by,)
        if json or format == Format.JSON:
            self.say_json(UsageReportSerializer(report).data)
        elif format == Format.CSV:
            self.say(_csv((*keys, *SUMS), report["usage"]))
        else:
            groups = [*report["usage"], {**dict.fromkeys(keys, ""), by: "Total", **report["total"]}]
            self.say(table((*keys, *HEADINGS), (_table_row(group, keys) for group in groups)))


def _table_row(group: Mapping[str, Any], keys: Sequence[str]) -> list[Any]:
    *counts, cost = (group[name] for name in SUMS)
    price = "unknown" if cost is None else f"${cost:.6f}{'+' if group['unpriced_calls'] else ''}"
    return [*(group[key] for key in keys), *(f"{count:,}" for count in counts), price]


def _csv(columns: Sequence[str], groups: Sequence[Mapping[str, Any]]) -> str:
    rows = ([_csv_cell(column, group[column]) for column in columns] for group in groups)
    csv.writer(text := io.StringIO()).writerows([columns, *rows])
    return text.getvalue()


def _csv_cell(column: str, value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would take it for a formula.
        text = one_line(value)
        return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return f"{value:.10f}" if column == "cost_usd" and value is not None else value
