import re
from collections.abc import Mapping
from copy import copy
from typing import Any

from django.db.models import Model

from horus.accounts.models import DEFAULT_TENANT, Account
from horus.core.errors import ValidationError
from horus.core.outbound.rules import mask
from horus.core.text import MASK
from horus_server.console import fields
from horus_server.console.forms import OperationForm
from tasks_app.model_calls.providers.variable_names import mask_key, mask_keys, mask_secret_name
from tasks_app.models import Agent
from tasks_app.spending import unpriced
from tasks_app.targets.agent import profiles
from tasks_app.targets.handler import published

# The lists whose items hold an address, and the key that it is under.
_ADDRESSES = {"fallbacks": "base_url", "mcp_servers": "url"}
# What follows a key that takes names of variables or secrets, in JSON that may be malformed.
_VARIABLES_IN_JSON = re.compile(
    r"""(\b(api_key_env|api_key_secret|env)["']?\s*:)(\s*(?:\[[^\]]*|\{[^}]*|[^,}]*))"""
)


def masked(agent: Agent, name: str) -> list[Any]:
    key = _ADDRESSES[name]
    items = map(mask_keys, getattr(agent, name))
    return [item | {key: mask(item[key])} if key in item else item for item in items]


def _without_keys(field: str, names: str) -> str:
    mask_one = mask_secret_name if field == "api_key_secret" else mask_key
    return re.sub(r"""[^\s"',:\[{]+""", lambda word: mask_one(word[0]), names)


class AgentForm(OperationForm):
    sections = {
        "Agent": ("name", "active", "description", "instructions"),
        "Model": ("model", "base_url", "api_key_env", "api_key_secret"),
        "Tools": ("tools", "needs_approval", "mcp_servers", "fetch_networks", "outcome_tools"),
        "Who may use it": ("tenants", "roles"),
        "Limits": ("max_steps", "max_output_tokens", "max_concurrency", "requests_per_minute", "resume"),
        "More about the model": ("context_tokens", "model_settings", "fallbacks"),
        "Prices per million tokens": ("input_price", "output_price", "cache_read_price", "cache_write_price"),
    }
    folded = ("Who may use it", "Limits", "More about the model", "Prices per million tokens")

    name = fields.text(required=True)
    active = fields.flag(initial=True)
    description = fields.Prose("Shown to those who may use it.", rows=2)
    instructions = fields.Prose(rows=6)
    model = fields.text(
        "PROVIDER:NAME, such as openai:NAME, or with a base URL that server's name for it.", required=True
    )
    base_url = fields.text("A server that speaks OpenAI's chat completions.", label="Base URL")
    api_key_env = fields.text("The name of a variable in the workers' environment.", label="API key variable")
    api_key_secret = fields.text("Or the name of a secret of each run's tenant.", label="API key secret")
    tools = fields.Lines()
    needs_approval = fields.Lines("These tools wait for a person's yes; * is all of them.")
    mcp_servers = fields.Json('A JSON list, such as [{"url": "https://…/mcp"}].', label="MCP servers")
    fetch_networks = fields.Lines("Non-public networks that fetch_url may reach.")
    outcome_tools = fields.flag(
        "Offer nothing_to_report and report_failure. Turn it off for a model without tools.", initial=True
    )
    tenants = fields.Lines("* is every tenant.", initial=[DEFAULT_TENANT])
    roles = fields.Lines("If any are listed, a user needs one of them.")
    max_steps = fields.whole(label="Model calls in a run", initial=Agent._meta.get_field("max_steps").default)
    max_output_tokens = fields.whole(label="Output tokens in a call")
    max_concurrency = fields.whole("On all workers together.", label="Runs at once")
    requests_per_minute = fields.whole("Of all its runs together.", label="Model calls in a minute")
    resume = fields.flag("A run that loses its worker goes on from its last step.", initial=True)
    context_tokens = fields.whole(
        "In tokens. Needed only if the model is not well known.", label="Context window"
    )
    model_settings = fields.Json('Sent with each call, such as {"temperature": 0.2}.', label="Settings")
    fallbacks = fields.Json('A JSON list of models to try next, such as ["openai:NAME"].')
    input_price = fields.Dollars("Input", "Leave all empty to use the model's published prices.")
    output_price = fields.Dollars("Output")
    cache_read_price = fields.Dollars("Cache read")
    cache_write_price = fields.Dollars("Cache write")

    def __init__(self, data: Any, row: Agent | None) -> None:
        super().__init__(data, row)
        self.fields["tools"].help_text += fields.offer([*profiles.BUILT_IN_TOOLS, *published.tool_names()])

    def stored(self) -> dict[str, Any]:
        lists = {name: fields.json_text(masked(self.row, name) or None) for name in _ADDRESSES}
        endpoint = {"base_url": mask(self.row.base_url), "api_key_env": mask_key(self.row.api_key_env)}
        settings = {"model_settings": fields.json_text(self.row.model_settings or None)}
        return super().stored() | lists | endpoint | settings

    def submit(self, actor: Account) -> Model | None:
        saved = super().submit(actor)
        if self.is_bound and not saved:
            # The form comes back filled in, but a key that was pasted must not.
            typed: Any = copy(self.data)
            for name in ("api_key_env", "api_key_secret"):
                typed[name] = _without_keys(name, typed.get(name, ""))
            for name in _ADDRESSES:
                typed[name] = _VARIABLES_IN_JSON.sub(
                    lambda found: found[1] + _without_keys(found[2], found[3]), typed.get(name, "")
                )
            self.data = typed
        return saved

    def perform(self, actor: Account) -> Agent:
        data = self.changes()
        self._unmask(data, "base_url", "base_url")
        if data.get("model_settings", {}) is None:
            data["model_settings"] = {}
        for name, key in _ADDRESSES.items():
            if name in data:
                data[name] = data[name] or []
                for item in data[name] if isinstance(data[name], list) else ():
                    self._unmask(item, key, name)
        return profiles.update_agent(self.row, data) if self.row else profiles.create_agent(data)

    def warnings(self, saved: Agent) -> list[str]:
        return unpriced.warnings_about_agent(saved)

    def _unmask(self, item: Any, key: str, field: str) -> None:
        if isinstance(item, dict) and str(item.get(key)).endswith(MASK):
            stored = {url for url in self._stored_addresses(key, field) if mask(url) == item[key]}
            if len(stored) != 1:
                raise ValidationError({field: f"Write {item[key]} in full, with its query."})
            item[key] = stored.pop()

    def _stored_addresses(self, key: str, field: str) -> list[str]:
        if self.row is None:
            return []
        items: list[Mapping[str, str]] = getattr(self.row, field) if field in _ADDRESSES else [vars(self.row)]
        return [item[key] for item in items if key in item]
