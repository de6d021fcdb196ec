"""A handler as a target: its fields, their checks and its defaults."""

from collections.abc import Mapping
from typing import Any

from horus.accounts.models import Account
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.inputs import Input, Name
from horus.core.text import MASK
from horus.sdk import declarations
from tasks_app.models import Job
from tasks_app.targets.base import Payload, Target
from tasks_app.targets.handler.built_in import shell_env


class HandlerFields(Input):
    task = Name(required=False, allow_null=True)
    payload = Payload(required=False, allow_null=True)


def apply(job: Job, fields: Mapping[str, Any], _: object) -> None:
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


HANDLER = Target(input=HandlerFields, apply=apply)
