from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument

from horus.accounts import operations
from horus.accounts.models import BUDGETS, DEFAULT_TENANT, Tenant
from horus.core.cli import commands
from horus.core.cli.field_options import FieldOptions
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from horus_server.api.shapes import show_tenants
from horus_server.management.erasing import NoWait, carry_out
from schedules.erasure.operations import erase_tenant
from tasks_app.management.budget_display import BUDGET_HEADINGS, budget_cells
from tasks_app.spending import unpriced

Name = Annotated[str, Argument(metavar="NAME", help="The tenant's name.")]
OPTIONS = FieldOptions({**operations.TenantChanges().fields})


class Command(commands.DataCommand):
    help = "Manage tenants."

    @command()
    @OPTIONS.add_to
    def create(self, name: Name, **options: Any) -> None:
        """Create a tenant. One is also made with its first account."""
        tenant = operations.create_tenant({"name": name, **OPTIONS.read(options)})
        self.say(f"Created the tenant {tenant.name}.")

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the tenants with their budgets."""
        found, _ = self.newest(Tenant.objects.all(), limit)
        shapes = show_tenants(found)
        if json:
            self.say_json({"tenants": shapes})
        else:
            rows = ((shape["name"], shape["active"], *budget_cells(shape["budgets"])) for shape in shapes)
            self.say(table(("name", "active", *BUDGET_HEADINGS), rows))

    @command()
    @OPTIONS.add_to
    def edit(self, name: Name, **options: Any) -> None:
        """Stop or restart a tenant, or set what all its accounts may spend together."""
        if not (changes := OPTIONS.read(options)):
            raise CommandError("Give --daily-budget or --monthly-budget, or --active or --inactive.")
        tenant = operations.admin().tenant if name == DEFAULT_TENANT else operations.existing_tenant(name)
        operations.update_tenant(tenant, changes)
        self.say(f"Changed the tenant {name}.")
        if changes.keys() & BUDGETS:
            self.warn(unpriced.warnings_about_holder(tenant))

    @command()
    def delete(self, name: Name, no_wait: NoWait = False) -> None:
        """Erase a tenant with its accounts and all that they own, for good. Usage stays."""
        carry_out(self, erase_tenant(operations.existing_tenant(name), {}), f"the tenant {name}", no_wait)
