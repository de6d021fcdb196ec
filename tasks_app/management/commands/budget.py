from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from horus.accounts.operations import admin
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, next_page, table, when
from horus.core.money import as_usd
from tasks_app.api.budgets import ReleasedSerializer, WriteOffSerializer
from tasks_app.operations import write_offs

RunId = Annotated[str | None, Option(metavar="ID", help="Those of this run.")]
ScheduleId = Annotated[str | None, Option(metavar="ID", help="Those of this schedule.")]
Account = Annotated[str | None, Option(metavar="NAME", help="Those of this account.")]
Tenant = Annotated[str | None, Option(metavar="NAME", help="Those of this tenant.")]


class Command(commands.DataCommand):
    help = "List and release what budgets have written off."

    @command(name="write-offs")
    def write_offs(
        self,
        run_id: RunId = None,
        schedule_id: ScheduleId = None,
        account: Account = None,
        tenant: Tenant = None,
        limit: Limit = DEFAULT_LIMIT,
        json: AsJson = False,
    ) -> None:
        """List what was reserved for calls that never told their cost. It counts as spent."""
        choice = given(run_id=run_id, schedule_id=schedule_id, account=account, tenant=tenant)
        found, cursor = self.newest(write_offs.write_offs_for(admin(), choice), limit)
        shapes = WriteOffSerializer(found, many=True).data
        if json:
            self.say_json({"write_offs": shapes, "next": next_page("/api/write-offs", cursor, **choice)})
            return
        rows = (
            (
                row.pk,
                when(row.created_at),
                as_usd(row.cost_usd),
                shape["tenant"],
                shape["account"],
                row.run_id,
            )
            for row, shape in zip(found, shapes, strict=True)
        )
        self.say(table(("id", "time", "amount", "tenant", "account", "run"), rows))

    @command()
    def release(
        self,
        id: Annotated[str | None, Argument(metavar="ID", help="One write-off.")] = None,
        run_id: RunId = None,
        schedule_id: ScheduleId = None,
        account: Account = None,
        tenant: Tenant = None,
        json: AsJson = False,
    ) -> None:
        """Give write-offs back to their budgets, once you know that the provider did not bill the calls."""
        choice = given(id=id, run_id=run_id, schedule_id=schedule_id, account=account, tenant=tenant)
        outcome = write_offs.release(admin(), choice)
        if json:
            self.say_json(ReleasedSerializer(outcome).data)
        else:
            count = outcome["released"]
            self.say(
                f"Released {count} write-off{'' if count == 1 else 's'}, {as_usd(outcome['released_usd'])}."
            )
