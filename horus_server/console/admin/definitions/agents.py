from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from horus.core import money
from horus.core.outbound.rules import mask
from horus_server.console import formats, outcomes
from horus_server.console.admin.definitions.agent_form import AgentForm, masked
from horus_server.console.admin.spending import usage
from horus_server.console.screens import Button, Screen, actor
from schedules.models import Schedule
from tasks_app import operations
from tasks_app.management.waiting import why_nothing_runs
from tasks_app.model_calls.providers.variable_names import mask_key
from tasks_app.models import Agent, Job, Kind, Origin, Task
from tasks_app.spending import prices
from tasks_app.targets.agent import profiles

_PRICES = {
    "input": "input_price",
    "output": "output_price",
    "cache read": "cache_read_price",
    "cache write": "cache_write_price",
}


@admin.register(Agent)
class AgentAdmin(Screen):
    list_display = ("agent", "state", "model_used", "uses", "schedules")
    search_fields = ("name",)
    search_help_text = "Search by name"
    ordering = ("name",)
    add_form, row_forms = AgentForm, {"edit": AgentForm}
    commands = ("test",)
    deletion_warning = "Its conversations stay, but cannot be continued."
    when_empty = "An agent is a model with instructions and tools. Schedules and chats name one."

    def prepare(self, rows: Sequence[Any]) -> None:
        jobs = Job.objects.filter(agent__in=rows, origin=Origin.SCHEDULE)
        counts = dict(jobs.values_list("agent").annotate(Count("pk")))
        for agent in rows:
            agent.schedule_count, agent.unpriced = counts.get(agent.pk, 0), prices.unpriced_models(agent)

    def agent(self, agent: Agent) -> str:
        return formats.stacked(agent.name, outcomes.summary(agent.description))

    def state(self, agent: Any) -> str:
        state = formats.badge("active" if agent.active else "inactive")
        return format_html("{} {}", state, formats.badge("unpriced")) if agent.unpriced else state

    @admin.display(description="Model")
    def model_used(self, agent: Agent) -> str:
        return formats.stacked(agent.model, mask(agent.base_url))

    @admin.display(description="Tools")
    def uses(self, agent: Agent) -> str | None:
        servers = [formats.counted(len(agent.mcp_servers), "MCP server")] if agent.mcp_servers else []
        return ", ".join([*agent.tools, *servers]) or None

    def schedules(self, agent: Any) -> str:
        return formats.anchor(formats.address(Schedule, agent=agent.name), f"{agent.schedule_count:,}")

    def notices(self, agent: Any) -> Iterator[tuple[str, str]]:
        if agent.unpriced:
            effect = "Its calls show no cost, and under a budget they are refused. Edit it to set prices."
            yield "ask", f"No price is known for {' and '.join(agent.unpriced)}. {effect}"

    def facts(self, agent: Agent) -> Mapping[str, Any]:
        own_prices = {label: getattr(agent, name) for label, name in _PRICES.items()}
        return {
            "State": self.state(agent),
            "Model": self.model_used(agent),
            "API key variable": mask_key(agent.api_key_env),
            "API key secret": agent.api_key_secret,
            "Tools": self.uses(agent),
            "Needs approval": ", ".join(agent.needs_approval),
            "Outcome tools": "Offered" if agent.outcome_tools else "Off",
            "May fetch from": ", ".join(agent.fetch_networks),
            "Tenants": ", ".join(agent.tenants) or "None: operators only",
            "Roles": ", ".join(agent.roles),
            "Model calls in a run": agent.max_steps,
            "Output tokens in a call": agent.max_output_tokens,
            "Runs at once": agent.max_concurrency,
            "Model calls in a minute": agent.requests_per_minute,
            "Context window": agent.context_tokens,
            "After losing its worker": "A run resumes" if agent.resume else "A run is interrupted",
            "Per million tokens": "\n".join(
                f"{money.as_usd(price)} {label}" for label, price in own_prices.items() if price is not None
            ),
            "Schedules": self.schedules(agent),
            "Spending": usage.link("Its usage", agent=agent.name),
            "Applied from": agent.applied_from,
        }

    def texts(self, agent: Agent) -> Mapping[str, Any]:
        return {
            "Description": agent.description,
            "Instructions": agent.instructions,
            "Model settings": agent.model_settings or None,
            "MCP servers": masked(agent, "mcp_servers"),
            "Fallbacks": masked(agent, "fallbacks"),
        }

    def buttons(self, agent: Agent) -> list[Button]:
        return [self.command("Test", "test", agent, "primary"), *super().buttons(agent)]

    def test(self, request: HttpRequest, agent: Agent) -> HttpResponse:
        run = operations.try_agent(actor(request), agent.name)
        if obstacle := why_nothing_runs(Kind.AGENT):
            self.message_user(request, f"The test waits for a worker. {obstacle}", "warning")
        return redirect(formats.address(Task, "change", run.task_id))

    def remove(self, request: HttpRequest, agent: Agent) -> None:
        profiles.delete_agent(agent)
