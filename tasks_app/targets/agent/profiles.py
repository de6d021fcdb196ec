"""Defining agents: the one way in for the command line, the admin and applied files."""

import shlex
from collections.abc import Mapping
from ipaddress import ip_network
from typing import Any

from django.core.validators import RegexValidator
from django.db import IntegrityError, transaction
from rest_framework import serializers

from horus.core.cli.options import MODEL, PRICING, TOOLS, USE, from_json, objects
from horus.core.db.row_edits import lock_and_reread, save_fields
from horus.core.errors import Conflict, ValidationError, or_not_found
from horus.core.inputs import Flag, Input, Name, Text, Whole, option
from horus.core.money import Dollars
from horus.core.outbound.rules import Forbidden, Malformed, parse_url
from tasks_app.model_calls.providers.model_settings import check_model_settings
from tasks_app.model_calls.providers.variable_names import (
    IDENTIFIER,
    SecretName,
    check_variable_name,
    mask_keys,
)
from tasks_app.models import Agent, Origin
from tasks_app.spending import provider_catalog
from tasks_app.spending.endpoints import PRICES, endpoints_of
from tasks_app.targets.agent.renaming import follow_rename
from tasks_app.targets.agent.target import MAX_PROMPT_CHARACTERS
from tasks_app.targets.handler import catalog, published

BUILT_IN_TOOLS = ("ask_human", "fetch_url")

_PREFIX = RegexValidator(IDENTIFIER, "Use only letters, digits and _, and do not begin with a digit.")


class Address(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=2000, **options)

    def to_internal_value(self, data: Any) -> str:
        url = super().to_internal_value(data)
        try:
            parse_url(url)
        except (Malformed, Forbidden) as error:
            raise ValidationError(str(error)) from None
        return url


def _names(*checks: Any, **options: Any) -> serializers.ListField:
    return serializers.ListField(child=Name(validators=list(checks)), max_length=200, **options)


class EndpointInput(Input):
    model = Name(**option(MODEL, "PROVIDER:NAME, or a name at base_url.", value="MODEL", required=True))
    base_url = Address(
        allow_blank=True, **option(MODEL, "A server that speaks OpenAI's chat completions.", value="URL")
    )
    api_key_env = Name(
        allow_blank=True,
        validators=[check_variable_name],
        **option(MODEL, "The variable that holds the key.", value="VAR"),
    )
    api_key_secret = SecretName(
        allow_blank=True, **option(MODEL, "The secret of each run's tenant that holds the key.", value="NAME")
    )
    model_settings = serializers.DictField(
        child=serializers.JSONField(allow_null=True),
        validators=[check_model_settings],
        **option(MODEL, "Sent with each call, such as temperature.", read=from_json),
    )
    input_price = Dollars(**option(PRICING, "Of a million tokens that it is sent."))
    output_price = Dollars(**option(PRICING, "Of a million tokens that it answers."))
    cache_read_price = Dollars(**option(PRICING, "The default is the input price."))
    cache_write_price = Dollars(**option(PRICING, "The default is the input price."))


class FallbackInput(EndpointInput):
    def to_internal_value(self, data: Any) -> Any:
        fields = super().to_internal_value({"model": data} if isinstance(data, str) else data)
        kept = {name: value for name, value in fields.items() if value not in (None, "", {})}
        return {name: float(value) if name in PRICES else value for name, value in kept.items()}


class McpServerInput(Input):
    url = Address(required=False)
    command = Text(required=False, max_length=4000, help_text="Split as a shell would, and run without one.")
    prefix = Name(30, required=False, validators=[_PREFIX], help_text="Put before the names of its tools.")
    api_key_env = Name(
        required=False, validators=[check_variable_name], help_text="Holds a bearer token for the url."
    )
    api_key_secret = SecretName(
        required=False, help_text="The secret of each run's tenant that holds that token."
    )
    env = _names(check_variable_name, required=False)
    owner_credentials = Flag(required=False, help_text="Give it the credentials of each run's owner.")

    def validate_command(self, command: str) -> str:
        try:
            shlex.split(command)
        except ValueError as error:
            raise ValidationError(f"{error}.") from None
        return command

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if ("url" in fields) == ("command" in fields):
            raise ValidationError("Give either url or command.")
        if ("env" if "url" in fields else "api_key_env") in fields:
            raise ValidationError("api_key_env goes with url, and env with command.")
        if "api_key_secret" in fields and fields.keys() & {"command", "api_key_env"}:
            raise ValidationError("api_key_secret goes with url, and in place of api_key_env.")
        return fields


class AgentInput(EndpointInput):
    name = Name()
    description = Text(allow_blank=True, max_length=10_000, **option(USE, "Shown to those who may use it."))
    instructions = Text(
        allow_blank=True,
        max_length=MAX_PROMPT_CHARACTERS,
        trim_whitespace=False,
        **option(MODEL, "What the model is told in every run."),
    )
    fallbacks = serializers.ListField(
        child=FallbackInput(),
        max_length=10,
        **option(MODEL, "Tried when the model fails.", "--fallback", value="MODEL", read=objects("model")),
    )
    max_steps = Whole(min_value=1, max_value=10_000, **option(USE, "Model calls in one run."))
    max_output_tokens = Whole(allow_null=True, min_value=1, max_value=10**7, **option(USE, "Of one call."))
    max_concurrency = Whole(allow_null=True, min_value=1, max_value=10**6, **option(USE, "Its runs at once."))
    requests_per_minute = Whole(
        allow_null=True, min_value=1, max_value=10**6, **option(USE, "Model calls of all its runs together.")
    )
    context_tokens = Whole(
        allow_null=True, min_value=1, max_value=10**9, **option(MODEL, "The model's context window.")
    )
    resume = Flag(**option(USE, "Whether a run goes on from its last step after losing its worker."))
    tools = _names(catalog.preload, **option(TOOLS, "The tools that it may use.", "--tool"))
    needs_approval = _names(**option(TOOLS, "Tools that wait for a yes, or * for all.", value="TOOL"))
    outcome_tools = Flag(**option(TOOLS, "Off for models without tools."))
    mcp_servers = serializers.ListField(
        child=McpServerInput(),
        max_length=20,
        **option(TOOLS, "MCP servers.", "--mcp", value="URL", read=objects("url"), hint="A URL, or JSON."),
    )
    fetch_networks = _names(
        **option(TOOLS, "Non-public networks for fetch_url.", "--fetch-network", value="CIDR")
    )
    active = Flag(**option(USE, "Whether it may run.", "--active/--inactive"))
    tenants = _names(**option(USE, "Who may use it, or * for all.", "--tenant"))
    roles = _names(**option(USE, "If any are given, a user needs one.", "--role", value="ROLE"))

    def validate_tools(self, tools: list[str]) -> list[str]:
        return list(dict.fromkeys(tools))

    def validate_fetch_networks(self, networks: list[str]) -> list[str]:
        try:
            return [str(ip_network(network, strict=False)) for network in networks]
        except ValueError as error:
            raise ValidationError(f"{error}.") from None


def create_agent(data: Mapping[str, Any]) -> Agent:
    return _save(Agent(), AgentInput.check(data))


def update_agent(agent: Agent, data: Mapping[str, Any]) -> Agent:
    if tools := data.get("tools"):
        catalog.preload(tools)
    with transaction.atomic():
        lock_and_reread(agent)
        old_name = agent.name
        _save(agent, AgentInput.check({"name": agent.name, "model": agent.model, **data}))
        if agent.name != old_name:
            follow_rename(old_name, agent.name)
    return agent


def delete_agent(agent: Agent) -> None:
    schedules = agent.jobs.filter(origin=Origin.SCHEDULE)
    if first := schedules.first():
        raise Conflict(
            f"{schedules.count()} of the schedules use the agent {agent.name}, such as {first.name}. "
            "Change or delete them first, or make the agent inactive."
        )
    agent.delete()


def named(name: str) -> Agent:
    return or_not_found(Agent.objects.filter(name=name).first(), f"There is no agent named {name}.")


def as_input(agent: Agent) -> dict[str, Any]:
    """The input that would make this agent again, as JSON values."""
    fields = AgentInput().fields
    values = mask_keys({name: getattr(agent, name) for name in ("name", *fields.keys())})
    dollars = [name for name, field in fields.items() if isinstance(field, Dollars)]
    return values | {name: float(values[name]) for name in dollars if values[name] is not None}


def _save(agent: Agent, fields: Mapping[str, Any]) -> Agent:
    _check_tools([name for name in fields.get("tools", ()) if name not in agent.tools])
    for name, value in fields.items():
        setattr(agent, name, value)
    _check_endpoints(agent)
    # An MCP server's tools are known only once it runs, and are checked then.
    if not agent.mcp_servers and (unknown := sorted(set(agent.needs_approval) - {*agent.tools, "*"})):
        raise ValidationError({"needs_approval": f"The agent has no tool named {unknown[0]}."})
    try:
        with transaction.atomic():
            save_fields(agent, fields)
    except IntegrityError:
        raise ValidationError({"name": f"An agent named {agent.name} already exists."}) from None
    return agent


def _check_tools(names: list[str]) -> None:
    for name in names:
        if name not in (known := (*BUILT_IN_TOOLS, *published.tool_names())):
            hint = "HORUS_SCHEDULE_TOOLS" if name.startswith("schedule_") else "HORUS_TASK_MODULES"
            cause = f"There is no tool named {name} (see {hint}), only {', '.join(known)}."
            raise ValidationError({"tools": f"{cause} {catalog.why_not_loaded() or ''}".strip()})


def _check_endpoints(agent: Agent) -> None:
    for position, endpoint in enumerate(endpoints_of(agent)):
        if not endpoint.base_url and (cause := provider_catalog.fault_in(endpoint.model)):
            raise ValidationError({"fallbacks" if position else "model": cause})
        if endpoint.api_key_env and endpoint.api_key_secret:
            cause = "Give api_key_env or api_key_secret, and leave the other empty."
            raise ValidationError({"fallbacks" if position else "api_key_secret": cause})
        # Or a tenant's calls would go on the worker's key, without anyone having said so.
        if (
            agent.api_key_secret
            and endpoint.provider
            and not (endpoint.api_key_env or endpoint.api_key_secret)
        ):
            cause = f"Say whose key {endpoint.model} uses: give it an api_key_secret or an api_key_env."
            raise ValidationError({"fallbacks": cause})
        if any(getattr(endpoint, name) is not None for name in PRICES) and not endpoint.has_own_prices:
            cause = "Give both an input price and an output price, or no price at all."
            raise ValidationError({"fallbacks" if position else "input_price": cause})
