from typing import Annotated, Any

from django.core.management import CommandError
from django_typer.management import command
from rest_framework.serializers import ListField
from typer import Argument, Option

from horus.accounts.operations import admin
from horus.core.cli import commands
from horus.core.cli.commands import given
from horus.core.cli.field_options import FieldOptions
from horus.core.cli.options import TOOLS, objects
from horus.core.cli.terminal import DEFAULT_LIMIT, AsJson, Limit, details, table
from horus.core.inputs import option
from tasks_app import operations
from tasks_app.api.shapes import show_run
from tasks_app.management import display, waiting
from tasks_app.models import Agent, Kind, RunStatus
from tasks_app.spending import prices, unpriced
from tasks_app.targets.agent import profiles

Name = Annotated[str, Argument(metavar="NAME", help="The agent's name.")]

_MCP_COMMANDS = ListField(
    **option(TOOLS, "An MCP server over stdio.", "--mcp-command", value="CMD", read=objects("command"))
)
OPTIONS = FieldOptions({**profiles.AgentInput().fields, "mcp_commands": _MCP_COMMANDS}, but=["name"])


class Command(commands.DataCommand):
    help = "Define agents."
    rewordings = {"a base URL": "--base-url"}

    @command()
    @OPTIONS.add_to
    def create(self, name: Name, **options: Any) -> None:
        """Define an agent. It needs --model."""
        agent = profiles.create_agent({"name": name, **_fields(options)})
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
    @OPTIONS.add_to
    def edit(
        self,
        current: Name,
        name: Annotated[str | None, Option("--name", metavar="NEW", help="Rename it.")] = None,
        **options: Any,
    ) -> None:
        """Change what is given. A repeatable option replaces its list, and '' empties it."""
        agent = profiles.named(current)
        if not (changes := given(name=name) | _fields(options)):
            raise CommandError("Give something to change. Try: horus agent edit --help")
        agent = profiles.update_agent(agent, changes)
        self.say(f"Changed the agent {agent.name}.")
        self.warn(unpriced.warnings_about_agent(agent))

    @command()
    def test(self, name: Name, json: AsJson = False) -> None:
        """Make one small call through a worker. Shows the answer, the price, and whether tools work."""
        agent = profiles.named(name)
        if obstacle := waiting.why_nothing_runs(Kind.AGENT):
            raise CommandError(f"The test needs a worker. {obstacle}")
        run = operations.try_agent(admin(), agent.name)
        waiting.wait_for(run)
        run.refresh_from_db()
        if run.status != RunStatus.SUCCEEDED:
            raise CommandError(f"The test failed. {run.error}")
        findings = {"model": agent.model, **run.output, "usage": show_run(run)["usage"]}
        if json:
            self.say_json(findings)
        else:
            self.say(display.agent_test_page(findings))

    @command()
    def delete(self, name: Name) -> None:
        """Delete an agent that no schedule uses. Its conversations and usage stay."""
        profiles.delete_agent(profiles.named(name))
        self.say(f"Deleted the agent {name}.")


def _fields(options: dict[str, Any]) -> dict[str, Any]:
    fields = OPTIONS.read(options)
    if "mcp_commands" in fields:
        fields["mcp_servers"] = fields.get("mcp_servers", []) + fields.pop("mcp_commands")
    return fields


def _shape(agent: Agent) -> dict[str, Any]:
    return {"id": agent.pk, **profiles.as_input(agent), "unpriced": bool(prices.unpriced_models(agent))}
