from typing import Annotated
from uuid import UUID

from django_typer.management import command
from typer import Argument, Option

from horus.accounts import operations as accounts
from horus.accounts.management.options import Owner
from horus.accounts.operations import ADMIN
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, next_page, table
from tasks_app.api.subscriptions import show_new_subscription, show_subscriptions
from tasks_app.models import EventType
from tasks_app.operations import subscriptions

Types = Annotated[
    list[str] | None,
    Option("--type", metavar="TYPE", help=f"One of {', '.join(EventType.values)}. Repeatable. Default: all."),
]


class Command(commands.DataCommand):
    help = "Subscribe URLs to events."

    @command()
    def create(
        self,
        url: Annotated[str, Argument(metavar="URL", help="Where the events are posted.")],
        types: Types = None,
        owner: Owner = ADMIN,
        json: AsJson = False,
    ) -> None:
        """Subscribe, and print the signing secret. An operator hears of all work, an app of its own."""
        created = subscriptions.create_subscription(accounts.named(owner), given(url=url, types=types))
        if json:
            self.say_json(show_new_subscription(created))
        else:
            self.note(f"Created the subscription {created.id}. Its signing secret is shown only this once:")
            self.say(created.secret)

    @command()
    def list(self, owner: Owner = ADMIN, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the subscriptions that the account may see, without their secrets."""
        actor = accounts.named(owner)
        found, cursor = self.newest(subscriptions.subscriptions_for(actor), limit)
        shapes = show_subscriptions(found, actor)
        if json:
            self.say_json({"subscriptions": shapes, "next": next_page("/api/subscriptions", cursor)})
        else:
            rows = (
                (shape["id"], shape["owner"], shape["url"], ", ".join(shape["types"])) for shape in shapes
            )
            self.say(table(("id", "owner", "url", "types"), rows))

    @command()
    def delete(
        self, id: Annotated[UUID, Argument(metavar="ID", help="The subscription's id.")], owner: Owner = ADMIN
    ) -> None:
        """Delete a subscription. Events that are still queued for it are not sent."""
        subscriptions.delete_subscription(accounts.named(owner), id)
        self.say(f"Deleted the subscription {id}.")
