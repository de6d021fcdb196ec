"""Validates what a job is to do, and how patiently. Schedules, entries and one-offs all come through here."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from rest_framework import serializers

from horus.accounts.models import Account, AccountKind
from horus.accounts.rights import check_url
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.inputs import Input, Name, Text, Whole
from horus.core.money import Dollars
from horus.core.outbound import rules
from horus.core.text import MASK
from horus.sdk import declarations
from tasks_app.models import Agent, Job, Kind
from tasks_app.targets.delivery import destinations
from tasks_app.targets.delivery.destinations import Destinations
from tasks_app.targets.handler.built_in import shell_env

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_PROMPT_CHARACTERS = 100_000
MAX_PERSON_ATTEMPTS = 3
DAY_SECONDS = 86_400
METHODS = ("POST", "GET", "PUT", "PATCH", "DELETE", "HEAD")

# The first field of each kind chooses it.
FIELDS_OF = {
    Kind.AGENT: (
        *("agent", "prompt", "gate", "remember", "output_schema"),
        *("max_cost_usd", "daily_budget_usd", "monthly_budget_usd"),
    ),
    Kind.HTTP: ("handler_url", "method", "headers", "body"),
    Kind.TASK: ("task", "payload"),
}
PATIENCE: Mapping[str, Mapping[str, int]] = {
    Kind.AGENT: {"timeout_secs": 300, "max_attempts": 1},
    Kind.HTTP: {"timeout_secs": 60, "max_attempts": 3},
    Kind.TASK: {"timeout_secs": 300, "max_attempts": 3},
}
_COLUMNS = {"task": "handler"}

AgentFinder = Callable[[str, Account], Agent]


class Payload(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        value = super().to_internal_value(data)
        if len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_PAYLOAD_BYTES:
            raise ValidationError("It is larger than 256 KB.")
        return value


class OutputSchema(Payload):
    def to_internal_value(self, data: Any) -> Any:
        from tasks_app.targets.agent.output_schema import checks

        checks.check(schema := super().to_internal_value(data))
        return schema


class TargetInput(Input):
    aliases = {"agentId": "agent", "agent_profile_name": "agent"}

    kind = serializers.ChoiceField(list(FIELDS_OF), required=False, help_text="Follows from the target.")
    agent = Name(required=False, allow_null=True)
    prompt = Text(required=False, allow_null=True, max_length=MAX_PROMPT_CHARACTERS, trim_whitespace=False)
    gate = Name(
        required=False, allow_null=True, help_text="A handler that runs first. A false result ends the task."
    )
    output_schema = OutputSchema(required=False, allow_null=True, help_text="A JSON Schema for the answer.")
    max_cost_usd = Dollars(help_text="A run stops once it has cost this much.")
    handler_url = Text(required=False, allow_null=True, max_length=4096)
    method = serializers.ChoiceField(METHODS, required=False, allow_null=True)
    headers = serializers.DictField(child=Text(allow_blank=True), required=False, allow_null=True)
    body = Payload(
        required=False, allow_null=True, help_text="Replaces the default. A string is sent as it is."
    )
    task = Name(required=False, allow_null=True)
    payload = Payload(required=False, allow_null=True)
    deliver_to = Destinations(help_text="Where results go: email, URLs and names of channels.")
    timeout_secs = Whole(required=False, allow_null=True, help_text="Brought to the nearest bound.")
    max_attempts = Whole(required=False, allow_null=True, min_value=1, max_value=1_000_000)
    retry_delay_secs = Whole(required=False, min_value=0, max_value=7 * DAY_SECONDS)


def usable_agent(name: str, account: Account) -> Agent:
    agent = Agent.objects.filter(name=name).first()
    if agent is None or not agent.usable_by(account):
        raise ValidationError(
            {"agent": f"There is no active agent named {name} that {account.name} may use."}
        )
    return agent


def apply_target(
    job: Job, fields: Mapping[str, Any], *, long_timeouts: bool, find_agent: AgentFinder = usable_agent
) -> None:
    """Put checked input on a new or stored job. The owner's rights are asked only about what changes."""
    kind = _kind(job, fields)
    if kind != job.kind:
        fields = {**_chosen_patience(job), **fields}
        _reset(job, kind)
    if kind == Kind.AGENT:
        _apply_agent(job, fields, find_agent)
    elif kind == Kind.HTTP:
        _apply_callback(job, fields)
    else:
        _apply_handler(job, fields)
    _apply_patience(job, fields, long_timeouts)
    if "deliver_to" in fields:
        job.deliver_to = destinations.checked(fields["deliver_to"], job.deliver_to, job.owner, "deliver_to")


def _kind(job: Job, fields: Mapping[str, Any]) -> Kind:
    chosen = [kind for kind, names in FIELDS_OF.items() if fields.get(names[0]) is not None]
    if len(chosen) > 1 or not (chosen or job.kind):
        raise ValidationError("Give exactly one target: agent (with prompt), handler_url or task.")
    kind = chosen[0] if chosen else Kind(job.kind)
    if fields.get("kind", kind) != kind:
        raise ValidationError({"kind": f"The target is of kind {kind}."})
    for other, names in FIELDS_OF.items():
        for name in names:
            if other != kind and fields.get(name) is not None:
                raise ValidationError({name: f"It goes with {names[0]}, and the target is of kind {kind}."})
    if (chooser := FIELDS_OF[kind][0]) in fields and fields[chooser] is None:
        raise ValidationError({chooser: "Give another target in its place."})
    return kind


def _chosen_patience(job: Job) -> dict[str, Any]:
    """What differs from the defaults of the job's kind, and so is to outlast a change of kind."""
    defaults = PATIENCE.get(job.kind, {})
    return {name: getattr(job, name) for name, default in defaults.items() if getattr(job, name) != default}


def _reset(job: Job, kind: Kind) -> None:
    for name in FIELDS_OF.get(job.kind, ()):  # type: ignore[call-overload]
        column = _COLUMNS.get(name, name)
        setattr(job, column, Job._meta.get_field(column).get_default())  # type: ignore[union-attr]
    job.kind = kind
    job.timeout_secs = PATIENCE[job.kind]["timeout_secs"]
    job.max_attempts = PATIENCE[job.kind]["max_attempts"]


def _apply_agent(job: Job, fields: Mapping[str, Any], find_agent: AgentFinder) -> None:
    if "agent" in fields and (job.agent is None or job.agent.name != fields["agent"]):
        job.agent = find_agent(fields["agent"], job.owner)
    job.prompt = fields.get("prompt", job.prompt) or ""
    if not job.prompt.strip():
        raise ValidationError({"prompt": "An agent needs a prompt."})
    if (gate := fields.get("gate")) and gate != job.gate:
        check_handler(gate, job.owner, "gate")
    job.remember = fields.get("remember", job.remember) or 0
    for name in ("gate", "output_schema", "max_cost_usd", "daily_budget_usd", "monthly_budget_usd"):
        setattr(job, name, fields.get(name, getattr(job, name)))


def _apply_callback(job: Job, fields: Mapping[str, Any]) -> None:
    url = fields.get("handler_url", job.handler_url)
    # What was read masked may be sent back as it is.
    if url not in (job.handler_url, rules.mask(job.handler_url)):
        if url.endswith(f"?{MASK}"):
            raise ValidationError({"handler_url": "Give the query: none is stored for this URL."})
        check_url(url, job.owner, "handler_url")
        # The headers hold secrets that were meant for the old address.
        job.handler_url, job.headers = url, None
    if "headers" in fields:
        job.headers = _headers(fields["headers"] or {}, job.headers or {}) or None
    job.method = fields.get("method", job.method) or "POST"
    job.body = fields.get("body", job.body)


def _headers(given: Mapping[str, str], stored: Mapping[str, str]) -> dict[str, str]:
    for name, value in given.items():
        if value == MASK and name not in stored:
            raise ValidationError({"headers": f"Give the value of {name}: none is stored for this URL."})
    headers = {name: stored[name] if value == MASK else value for name, value in given.items()}
    try:
        rules.check_headers(headers)
    except rules.Malformed as error:
        raise ValidationError({"headers": str(error)}) from None
    return headers


def _apply_handler(job: Job, fields: Mapping[str, Any]) -> None:
    stored_env = shell_env.of(job.handler, job.payload)
    if (name := fields.get("task", job.handler)) != job.handler:
        check_handler(name, job.owner, "task")
        job.handler = name
    job.payload = fields.get("payload", job.payload)
    if env := shell_env.of(name, job.payload):
        job.payload = job.payload | {"env": _env(env, stored_env)}


def _env(given: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """What was read masked may be sent back as it is."""
    try:
        return {name: stored[name] if value == MASK else value for name, value in given.items()}
    except KeyError as name:
        raise ValidationError({"payload": f"Give the value of {name} in env: none is stored."}) from None


def check_handler(name: str, owner: Account, field: str) -> None:
    handler = declarations.handlers().get(name)
    if handler is None:
        raise ValidationError({field: f"No handler named {name} is declared in HORUS_TASK_MODULES."})
    if not handler.usable_by(owner):
        raise PermissionDenied({field: f"The account {owner.name} may not use the handler {name}."})


def _apply_patience(job: Job, fields: Mapping[str, Any], long_timeouts: bool) -> None:
    timeout = fields.get("timeout_secs", job.timeout_secs)
    if timeout is None:
        job.timeout_secs = PATIENCE[job.kind]["timeout_secs"]
    elif timeout != job.timeout_secs:
        longest = DAY_SECONDS if long_timeouts else 60 if job.kind == Kind.HTTP else 1800
        job.timeout_secs = min(max(timeout, 1), longest)
    job.retry_delay_secs = fields.get("retry_delay_secs", job.retry_delay_secs)
    job.max_attempts = fields.get("max_attempts", job.max_attempts)
    if job.owner.kind == AccountKind.PERSON and not 1 <= (job.max_attempts or 0) <= MAX_PERSON_ATTEMPTS:
        raise ValidationError({"max_attempts": f"A person gets at most {MAX_PERSON_ATTEMPTS} attempts."})
