from typing import Annotated, Any

from django.contrib.auth.models import Group
from django.core.management import CommandError
from django_typer.management import command
from typer import Argument

from horus.accounts import roles
from horus.core.cli import commands
from horus.core.cli.field_options import FieldOptions
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from horus_server.api.shapes import show_role

Name = Annotated[str, Argument(metavar="NAME", help="The role's name.")]
OPTIONS = FieldOptions({**roles.RoleChanges().fields})
_RIGHTS = ("can_schedule", "can_manage_tenant")


class Command(commands.DataCommand):
    help = "Say what roles let people do."

    @command()
    @OPTIONS.add_to
    def create(self, name: Name, **options: Any) -> None:
        """Define a role. Give it to people with `horus account edit --role`."""
        role = roles.create_role({"name": name, **OPTIONS.read(options)})
        self.say(f"Created the role {role.name}.")

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the roles that were defined, or given to an account."""
        found, _ = self.newest(roles.all_roles(), limit)
        if json:
            self.say_json({"roles": [show_role(role) for role in found]})
        else:
            self.say(table(("name", "schedules", "manages tenant"), map(_cells, found)))

    @command()
    @OPTIONS.add_to
    def edit(self, name: Name, **options: Any) -> None:
        """Change what a role grants, with effect at once."""
        if not (changes := OPTIONS.read(options)):
            raise CommandError("Give something to change. Try: horus role edit --help")
        roles.update_role(roles.existing_role(name), changes)
        self.say(f"Changed the role {name}.")
        if kept := [right for right in roles.granted_by_settings(name) if changes.get(right) is False]:
            self.warn([f"SCHEDULE_ROLES or SCHEDULE_ADMIN_ROLES still gives it {' and '.join(kept)}."])

    @command()
    def delete(self, name: Name) -> None:
        """Delete a role. Every account that holds it loses it."""
        roles.delete_role(roles.existing_role(name))
        self.say(f"Deleted the role {name}.")


def _cells(role: Group) -> tuple[Any, ...]:
    shape = show_role(role)
    by_settings = shape["granted_by_settings"]
    return role.name, *("by the settings" if right in by_settings else shape[right] for right in _RIGHTS)
