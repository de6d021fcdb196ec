import sys
from getpass import getpass
from typing import Annotated

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.accounts.models import DEFAULT_TENANT
from horus.accounts.operations import admin
from horus.core import encryption
from horus.core.cli import commands
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from horus.core.db import reencryption
from tasks_app.api.secrets import SecretSerializer
from tasks_app.operations import secrets

Name = Annotated[str, Argument(metavar="NAME", help="The secret's name.")]
OfTenant = Annotated[str, Option("--tenant", metavar="NAME", help="The tenant whose runs use it.")]


class Command(commands.DataCommand):
    help = "Set tenants' secrets, and encrypt what is stored."

    @command()
    def set(self, name: Name, tenant: OfTenant = DEFAULT_TENANT) -> None:
        """Create or replace a secret. The value is asked for, or read from standard input."""
        secret, is_new = secrets.set_secret(admin(), tenant, name, {"value": _read_value()})
        self.say(f"{'Created' if is_new else 'Replaced'} the secret {secret.name} of the tenant {tenant}.")

    @command()
    def list(
        self, tenant: OfTenant = DEFAULT_TENANT, limit: Limit = DEFAULT_LIMIT, json: AsJson = False
    ) -> None:
        """List a tenant's secrets, without their values."""
        found, _ = self.newest(secrets.secrets_of(admin(), tenant), limit)
        shapes = SecretSerializer(found, many=True).data
        if json:
            self.say_json({"secrets": shapes})
        else:
            self.say(table(("name", "last set"), ((shape["name"], shape["updated_at"]) for shape in shapes)))

    @command()
    def delete(self, name: Name, tenant: OfTenant = DEFAULT_TENANT) -> None:
        """Delete a secret. Runs that need it fail from then on."""
        secrets.delete_secret(admin(), tenant, name)
        self.say(f"Deleted the secret {name} of the tenant {tenant}.")

    @command()
    def encrypt(
        self,
        skip_unreadable: Annotated[
            bool, Option("--skip-unreadable", help="Go on although a key is lost. What needs it is kept.")
        ] = False,
    ) -> None:
        """Bring every stored secret under the first of HORUS_ENCRYPTION_KEYS. Horus may be running."""
        if not (keys := encryption.configured_keys()):
            raise CommandError(f"Set HORUS_ENCRYPTION_KEYS first. {encryption.HOW_TO_MAKE_A_KEY}")
        # With a wrong key, this would put what is still in the clear under that key too.
        if not skip_unreadable and (found := reencryption.survey()).missing:
            raise CommandError(
                f"Nothing was changed. {found.explanation} To encrypt the rest, add --skip-unreadable."
            )
        written = sum(map(reencryption.reencrypt, reencryption.models()))
        left = reencryption.survey()
        if left.stale or (left.missing and not skip_unreadable):
            raise CommandError(
                f"Rows encrypted: {written:,}. Others were written meanwhile, by a process with other keys. "
                "Restart every process with the same HORUS_ENCRYPTION_KEYS, and run this again."
            )
        which = "All that can be read" if left.missing else "All"
        self.say(f"Rows encrypted: {written:,}. {which} are now under the key {encryption.key_id(keys[0])}.")
        self.warn([left.explanation] if left.missing else [])


def _read_value() -> str:
    """Never an argument, where the shell's history and the process list would show it."""
    try:
        if sys.stdin.isatty():
            return getpass("Value: ")
        # Enough for the longest value and for one that is too long, whatever its characters.
        return sys.stdin.buffer.read(8 * secrets.MAX_CHARACTERS).decode().rstrip("\r\n")
    except EOFError:
        raise CommandError("No value was given.") from None
    except UnicodeError:
        raise CommandError("The value is not valid UTF-8.") from None
