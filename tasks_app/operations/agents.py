"""What a caller of the API may do with agents' profiles, and see of them."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core.api.masking import Path, unmasked
from horus.core.api.paths import check_addressable
from horus.core.db.row_edits import lock_and_reread
from horus.core.outbound.rules import mask
from horus.core.text import MASK
from tasks_app.models import Agent
from tasks_app.targets.agent import profiles
from tasks_app.targets.agent.worker_access import guarded_access, refuse_new_access
from tasks_app.targets.handler import catalog

_MAY_HOLD_SECRETS = ("base_url", "api_key_env", "model_settings", "fallbacks", "mcp_servers")
_SECRET_SETTING = re.compile("(headers|key|token|secret|password|authorization)$", re.IGNORECASE)


def profiles_for(actor: Account) -> QuerySet[Agent]:
    rights.require_operator(actor)
    return Agent.objects.all()


def get(actor: Account, name: str) -> Agent:
    rights.require_operator(actor)
    return profiles.named(name)


def create(actor: Account, data: Any) -> Agent:
    rights.require_operator(actor)
    catalog.preload(data)
    with transaction.atomic():
        agent = profiles.create_agent(_meant(data, Agent()))
        check_addressable(agent.name)
        refuse_new_access(agent, before=set())
    return agent


def update(actor: Account, name: str, data: Any) -> Agent:
    agent = get(actor, name)
    catalog.preload(data)
    with transaction.atomic():
        lock_and_reread(agent)
        before = guarded_access(agent)
        profiles.update_agent(agent, _meant(data, agent))
        if agent.name != name:
            check_addressable(agent.name)
        refuse_new_access(agent, before)
    return agent


def delete(actor: Account, name: str) -> None:
    profiles.delete_agent(get(actor, name))


def shown(agent: Agent) -> dict[str, Any]:
    """The profile's fields, with whatever may be a secret masked."""
    fields = _masked(profiles.as_input(agent))
    return fields | {name: list(map(_masked, fields[name])) for name in ("fallbacks", "mcp_servers")}


def _masked(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Of a profile, a fallback or an MCP server."""
    masks: dict[str, Any] = {
        "base_url": mask,
        "url": mask,
        "command": _masked_command,
        "model_settings": _masked_settings,
    }
    return {name: masks[name](value) if name in masks else value for name, value in fields.items()}


def _masked_command(command: str) -> str:
    program, *arguments = shlex.split(command)
    return f"{shlex.quote(program)} {MASK}" if arguments else command


def _masked_settings(value: Any, *, secret: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            name: _masked_settings(item, secret=secret or bool(_SECRET_SETTING.search(name)))
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_masked_settings(item, secret=secret) for item in value]
    if isinstance(value, str):
        return MASK if secret else mask(value) if value.startswith(("http://", "https://")) else value
    return value


def _meant(data: Any, agent: Agent) -> dict[str, Any]:
    stored = {name: getattr(agent, name) for name in _MAY_HOLD_SECRETS}
    return unmasked(data, stored, shown(agent), _is_masked)


def _is_masked(path: Path) -> bool:
    return path[-1].endswith(("url", "command")) or any(map(_SECRET_SETTING.search, path))
