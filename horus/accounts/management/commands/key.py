from typing import Annotated, Any
from uuid import UUID

from django_typer.management import command
from typer import Argument

from horus.accounts import keys
from horus.accounts.models import ApiKey
from horus.accounts.operations import ADMIN, named
from horus.core.cli import commands
from horus.core.cli.field_options import FieldOptions
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table, when
from horus.core.errors import or_not_found

OPTIONS = FieldOptions({**keys.KeyInput().fields})


class Command(commands.DataCommand):
    help = "Manage API keys."

    @command()
    @OPTIONS.add_to
    def create(self, account: Annotated[str, Argument(metavar="ACCOUNT")] = ADMIN, **options: Any) -> None:
        """Print a new key for an account. It cannot be shown again."""
        holder = named(account)
        self.say(keys.issue(holder, **OPTIONS.read(options)))
        if reason := holder.why_inactive:
            self.note(f"{reason} The key does not work yet.")

    @command()
    def list(
        self,
        account: Annotated[str | None, Argument(metavar="ACCOUNT", help="Only this account's.")] = None,
        limit: Limit = DEFAULT_LIMIT,
        json: AsJson = False,
    ) -> None:
        """List keys by their first characters."""
        rows = ApiKey.objects.all() if account is None else named(account).keys.all()
        found, _ = self.newest(rows.select_related("account"), limit)
        if json:
            plain = ("id", "prefix", "label", "created_at", "expires_at", "revoked_at")
            shown = [
                {name: getattr(key, name) for name in plain} | {"account": key.account.name} for key in found
            ]
            self.say_json({"keys": shown})
        else:
            lines = (
                (
                    *(key.id, key.account.name, key, key.label or None),
                    *map(when, (key.created_at, key.expires_at, key.revoked_at)),
                )
                for key in found
            )
            self.say(table(("id", "account", "key", "label", "created", "expires", "revoked"), lines))

    @command()
    def revoke(
        self, id: Annotated[UUID, Argument(metavar="ID", help="As `horus key list` shows it.")]
    ) -> None:
        """Stop a key from working."""
        key = or_not_found(ApiKey.objects.filter(pk=id).first(), f"There is no key {id}.")
        keys.revoke(key)
        self.say(f"Revoked the key {key} of {key.account.name}.")
