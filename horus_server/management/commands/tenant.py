from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument

from horus.accounts import operations
from horus.accounts.management.options import BUDGET_OPTIONS
from horus.accounts.models import BUDGETS, DEFAULT_TENANT, Tenant
from horus.core.cli import commands
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from horus.core.errors import or_not_found
from tasks_app.api.budgets import show_budgets_on
from tasks_app.management.budget_display import BUDGET_HEADINGS, budget_cells
from tasks_app.spending import unpriced


class Command(commands.DataCommand):
    help = "List tenants and set their budgets. A tenant is made with its first account."

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the tenants with their budgets."""
        found, _ = self.newest(Tenant.objects.all(), limit)
        shapes = [
            {name: getattr(tenant, name) for name in ("name", *BUDGETS)} | {"budgets": budgets}
            for tenant, budgets in zip(found, show_budgets_on(found), strict=True)
        ]
        if json:
            self.say_json({"tenants": shapes})
        else:
            rows = ((shape["name"], *budget_cells(shape["budgets"])) for shape in shapes)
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
        tenant = operations.update_tenant(or_not_found(tenant, f"There is no tenant named {name}."), changes)
        self.say(f"Changed the tenant {name}.")
        self.warn(unpriced.warnings_about_holder(tenant))
