from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.core.cli import commands
from horus.core.cli.terminal import AsJson, table
from tasks_app.api.usage import UsageReportSerializer
from tasks_app.spending import usage
from tasks_app.spending.usage import By
from tasks_app.spending.usage_csv import as_csv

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
        until: Annotated[
            str | None, Option(metavar="WHEN", help="Leave out the calls from this moment on.")
        ] = None,
        by: Annotated[
            str, Option(metavar="GROUPS", help=f"Any of {', '.join(By)}, separated by commas.")
        ] = By.SCHEDULE.value,
        tenant: Annotated[str | None, Option(metavar="NAME", help="Only this tenant's calls.")] = None,
        account: Annotated[str | None, Option(metavar="NAME", help="Only this account's calls.")] = None,
        schedule: Annotated[
            str | None, Option(metavar="NAME_OR_ID", help="Only this schedule's calls.")
        ] = None,
        agent: Annotated[str | None, Option(metavar="NAME", help="Only this agent's calls.")] = None,
        run_id: Annotated[str | None, Option(metavar="ID", help="Only the calls of this run.")] = None,
        format: Format = Format.TABLE,
        owner: Owner = accounts.ADMIN,
        json: AsJson = False,
    ) -> None:
        period = commands.given(since=since, until=until)
        only = commands.given(tenant=tenant, owner=account, schedule=schedule, agent=agent, run_id=run_id)
        report = usage.report(accounts.named(owner), {"by": by, **period, **only})
        keys = usage.labels(report["by"])
        if json or format == Format.JSON:
            self.say_json(UsageReportSerializer(report).data)
        elif format == Format.CSV:
            self.say(as_csv(report))
        else:
            groups = [*report["usage"], {**dict.fromkeys(keys, ""), keys[0]: "Total", **report["total"]}]
            self.say(table((*keys, *HEADINGS), (_table_row(group, keys) for group in groups)))


def _table_row(group: Mapping[str, Any], keys: Sequence[str]) -> list[Any]:
    *counts, cost = (group[name] for name in usage.SUMS)
    price = "unknown" if cost is None else f"${cost:.6f}{'+' if group['unpriced_calls'] else ''}"
    return [*(group[key] for key in keys), *(f"{count:,}" for count in counts), price]
