from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option

from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, table
from tasks_app.models import Channel
from tasks_app.targets.delivery import channels

Name = Annotated[str, Argument(metavar="NAME", help="The channel's name.")]
Tenants = Annotated[
    list[str] | None, Option("--tenant", metavar="NAME", help="Who may use it, or * for all. Repeatable.")
]


class Command(commands.DataCommand):
    help = "Define channels, such as Slack or ntfy, for results and alerts."

    @command()
    def create(
        self,
        name: Name,
        url: Annotated[str, Argument(metavar="URL", help="An Apprise URL.")],
        tenants: Tenants = None,
    ) -> None:
        """Define a channel, for the tenant default unless others are named."""
        channel = channels.create_channel(given(name=name, url=url, tenants=tenants))
        self.say(f"Created the channel {channel.name}. Try it with: horus channel test {channel.name}")

    @command()
    def edit(
        self,
        name: Name,
        url: Annotated[str | None, Option("--url", metavar="URL", help="A new Apprise URL.")] = None,
        tenants: Tenants = None,
    ) -> None:
        """Change a channel's URL, or who may use it."""
        channels.update_channel(channels.named(name), given(url=url, tenants=tenants))
        self.say(f"Changed the channel {name}.")

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the channels, without their secrets."""
        shapes = [_shape(channel) for channel in self.newest(Channel.objects.all(), limit)[0]]
        if json:
            self.say_json({"channels": shapes})
        else:
            rows = ((shape["name"], shape["url"], ", ".join(shape["tenants"])) for shape in shapes)
            self.say(table(("name", "url", "tenants"), rows))

    @command()
    def test(self, name: Name) -> None:
        """Send a test message, from this process."""
        channels.send_test(channels.named(name))
        self.say(f"Sent a message to {name}.")

    @command()
    def delete(self, name: Name) -> None:
        """Delete a channel. Deliveries to it fail from then on."""
        channels.named(name).delete()
        self.say(f"Deleted the channel {name}.")


def _shape(channel: Channel) -> dict[str, Any]:
    return {"name": channel.name, "url": channels.shown_url(channel), "tenants": channel.tenants}
