from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.accounts import operations, rights
from horus.accounts.management.options import BUDGET_OPTIONS
from horus.accounts.management.passwords import read_password
from horus.accounts.models import BUDGETS, DEFAULT_TENANT, Account, AccountKind
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, details, table
from horus_server.api.shapes import show_accounts
from horus_server.management.erasing import NoWait, carry_out
from schedules.erasure.operations import erase_account
from tasks_app.management.budget_display import BUDGET_HEADINGS, budget_cells
from tasks_app.spending import unpriced

Name = Annotated[str, Argument(metavar="NAME", help="The account's name.")]
Email = Annotated[str | None, Option(metavar="ADDRESS", help="Its email address.")]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="For its chats and new schedules. '' is the server's.")
]
Roles = Annotated[list[str] | None, Option("--role", metavar="ROLE", help="A role. Repeat it for several.")]
Prefixes = Annotated[
    list[str] | None,
    Option(
        "--allow-callback", metavar="PREFIX", help="Allow callbacks under this URL. Repeat it for several."
    ),
]


class Command(commands.DataCommand):
    help = "Manage accounts."

    @command()
    @BUDGET_OPTIONS.add_to
    def create(
        self,
        name: Name,
        app: Annotated[bool, Option("--app", help="A program, which manages its own schedules.")] = False,
        operator: Annotated[bool, Option("--operator", help="Someone who may do everything.")] = False,
        tenant: Annotated[str, Option(metavar="NAME", help="Made if it is new.")] = DEFAULT_TENANT,
        email: Email = None,
        timezone: Timezone = None,
        roles: Roles = None,
        callback_prefixes: Prefixes = None,
        **budgets: Any,
    ) -> None:
        """Create an account: a person, unless --app or --operator is given."""
        if app and operator:
            raise CommandError("Give --app or --operator, not both.")
        kind = AccountKind.APP if app else AccountKind.OPERATOR if operator else AccountKind.PERSON
        fields = given(email=email, timezone=timezone, roles=roles, callback_prefixes=callback_prefixes)
        fields |= BUDGET_OPTIONS.read(budgets)
        account = operations.create_account({"name": name, "kind": kind, "tenant": tenant, **fields})
        self.say(f"Created the {kind} {account.name} in the tenant {account.tenant}.")
        if reason := rights.why_not_schedule(account):
            self.note(reason)
        self.warn(unpriced.warnings_about_holder(account))

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the accounts of every tenant."""
        found, _ = self.newest(Account.objects.select_related("tenant").prefetch_related("groups"), limit)
        if json:
            self.say_json({"accounts": _shapes(found)})
        else:
            self.say(table(_HEADINGS, map(_cells, _shapes(found))))

    @command()
    def show(self, name: Name, json: AsJson = False) -> None:
        """Show an account."""
        (shape,) = _shapes([operations.named(name)])
        if json:
            self.say_json(shape)
        else:
            self.say(details(dict(zip(_HEADINGS, _cells(shape), strict=True))))

    @command()
    @BUDGET_OPTIONS.add_to
    def edit(
        self,
        name: Name,
        kind: Annotated[str | None, Option("--kind", metavar="KIND", help="person, app or operator.")] = None,
        email: Email = None,
        timezone: Timezone = None,
        roles: Roles = None,
        no_roles: Annotated[bool, Option("--no-roles", help="Take every role away.")] = False,
        callback_prefixes: Prefixes = None,
        no_callbacks: Annotated[bool, Option("--no-callbacks", help="Allow no callbacks.")] = False,
        active: Annotated[
            bool | None, Option("--active/--inactive", help="An inactive account's keys and schedules stop.")
        ] = None,
        **budgets: Any,
    ) -> None:
        """Change an account. The roles or prefixes given replace those that it had."""
        if roles and no_roles:
            raise CommandError("Give --role or --no-roles, not both.")
        if callback_prefixes and no_callbacks:
            raise CommandError("Give --allow-callback or --no-callbacks, not both.")
        changes = given(
            email=email,
            timezone=timezone,
            roles=[] if no_roles else roles,
            callback_prefixes=[] if no_callbacks else callback_prefixes,
            active=active,
            kind=kind,
        )
        changes |= BUDGET_OPTIONS.read(budgets)
        if not changes:
            raise CommandError("Give something to change. Try: horus account edit --help")
        account = operations.update_account(operations.named(name), changes)
        self.show(name)
        if changes.keys() & BUDGETS:
            self.warn(unpriced.warnings_about_holder(account))

    @command()
    def delete(
        self,
        name: Name,
        transfer_to: Annotated[
            str | None, Option(metavar="NAME", help="Hand its schedules, disabled, to another of its tenant.")
        ] = None,
        no_wait: NoWait = False,
    ) -> None:
        """Erase an account with all that it owns, for good. Usage stays."""
        erasure = erase_account(operations.existing_account(name), given(transfer_to=transfer_to))
        carry_out(self, erasure, f"the account {name}", no_wait)

    @command()
    def secret(
        self,
        name: Name,
        rotate: Annotated[bool, Option("--rotate", help="Make a new one. Both sign for a day.")] = False,
    ) -> None:
        """Print the secret that signs the account's callbacks."""
        account = operations.named(name)
        if rotate:
            operations.rotate_secret(account)
        self.say(account.signing_secret)

    @command()
    def password(self, name: Name) -> None:
        """Set the password for the console: at a prompt, or from the first line of standard input."""
        account = operations.named(name)
        account.set_password(read_password(account))
        account.save(update_fields=["password"])
        self.say(f"Set the password of {account.name}.")


_HEADINGS = ("name", "kind", "tenant", "active", "email", "timezone", "roles", "callbacks", *BUDGET_HEADINGS)


def _cells(shape: dict[str, Any]) -> tuple[Any, ...]:
    optional = (
        shape["email"],
        shape["timezone"],
        ", ".join(shape["roles"]),
        " ".join(shape["callback_prefixes"]),
    )
    plain = (shape[name] for name in ("name", "kind", "tenant", "active"))
    return *plain, *(text or None for text in optional), *budget_cells(shape["budgets"])


def _shapes(accounts: list[Account]) -> list[dict[str, Any]]:
    # Scripts read `active` under its earlier name.
    return [shape | {"is_active": shape["active"]} for shape in show_accounts(accounts)]
