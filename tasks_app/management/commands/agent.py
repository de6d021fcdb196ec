from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.core.cli import commands
from horus.core.cli.commands import given, takes_options
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, details, table
from tasks_app.management.agent_options import agent_fields
from tasks_app.models import Agent
from tasks_app.targets.agent import profiles

Name = Annotated[str, Argument(metavar="NAME", help="The agent's name.")]


class Command(commands.DataCommand):
    help = "Define agents."
    rewordings = {"a base URL": "--base-url"}

    @command()
    @takes_options(agent_fields)
    def create(self, name: Name, **options: Any) -> None:
        """Define an agent. It needs --model."""
        agent = profiles.create_agent({"name": name, **agent_fields(**options)})
        self.say(f"Created the agent {agent.name}, on {agent.model}.")

    @command()
    def list(self, limit: Limit = DEFAULT_LIMIT, json: AsJson = False) -> None:
        """List the agents."""
        found, _ = self.newest(Agent.objects.all(), limit)
        if json:
            self.say_json({"agents": [_shape(agent) for agent in found]})
            return
        rows = (
            (
                agent.name,
                agent.model,
                agent.active,
                ", ".join(agent.tenants) or None,
                ", ".join(agent.tools) or None,
            )
            for agent in found
        )
        self.say(table(("name", "model", "active", "tenants", "tools"), rows))

    @command()
    def show(self, name: Name, json: AsJson = False) -> None:
        """Show an agent's profile."""
        shape = _shape(profiles.named(name))
        if json:
            self.say_json(shape)
        else:
            self.say(details({field.replace("_", " "): value for field, value in shape.items()}))

    @command()
    @takes_options(agent_fields)
    def edit(
        self,
        current: Name,
        name: Annotated[str | None, Option("--name", metavar="NEW", help="Rename it.")] = None,
        **options: Any,
    ) -> None:
        """Change what is given. A repeatable option replaces its list, and '' empties it."""
        agent = profiles.named(current)
        if not (changes := given(name=name) | agent_fields(**options)):
            raise CommandError("Give something to change. Try: horus agent edit --help")
        self.say(f"Changed the agent {profiles.update_agent(agent, changes).name}.")

    @command()
    def delete(self, name: Name) -> None:
        """Delete an agent that no schedule uses. Its conversations and usage stay."""
        profiles.delete_agent(profiles.named(name))
        self.say(f"Deleted the agent {name}.")


def _shape(agent: Agent) -> dict[str, Any]:
    return {"id": agent.pk, **profiles.as_input(agent)}
