from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument

from horus.accounts import operations
from horus.accounts.management.options import BUDGET_HEADINGS, BUDGET_OPTIONS, budget_cells
from horus.accounts.models import BUDGETS, DEFAULT_TENANT, Tenant
from horus.core.cli import commands
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from horus.core.errors import or_not_found


class Command(commands.DataCommand):
    help = "List tenants and set their budgets. A tenant is made with its first account."

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the tenants with their budgets."""
        found, _ = self.newest(Tenant.objects.all(), limit)
        if json:
            self.say_json(
                {"tenants": [{name: getattr(row, name) for name in ("name", *BUDGETS)} for row in found]}
            )
        else:
            rows = ((tenant.name, *budget_cells(tenant)) for tenant in found)
            self.say(table(("name", *BUDGET_HEADINGS), rows))

    @command()
    @BUDGET_OPTIONS.add_to
    def edit(
        self, name: Annotated[str, Argument(metavar="NAME", help="The tenant's name.")], **budgets: Any
    ) -> None:
        """Set what all the accounts of a tenant may spend together."""
        if not (changes := BUDGET_OPTIONS.read(budgets)):
            raise CommandError("Give --daily-budget or --monthly-budget.")
        tenant = (
            operations.admin().tenant if name == DEFAULT_TENANT else Tenant.objects.filter(name=name).first()
        )
        operations.update_tenant(or_not_found(tenant, f"There is no tenant named {name}."), changes)
        self.say(f"Changed the tenant {name}.")
