"""The interface of a kind of target. Each kind's folder has a `target.py` that fills it in."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from horus.accounts.models import Account
from horus.core.errors import ValidationError
from horus.core.inputs import Input
from tasks_app.models import Agent, Job

MAX_PAYLOAD_BYTES = 256 * 1024

AgentFinder = Callable[[str, Account], Agent]


@dataclass(frozen=True, kw_only=True)
class Target:
    # Its fields, of which the first chooses the kind, and the names of any that only a schedule has.
    input: type[Input]
    schedule_fields: tuple[str, ...] = ()
    # Checks the given fields against the job and its owner's rights. They are then stored as they were
    # given, but for those that it returns.
    check: Callable[[Job, Mapping[str, Any], AgentFinder], dict[str, Any]]
    timeout_secs: int = 300
    longest_timeout_secs: int = 1800
    max_attempts: int = 3


class Payload(serializers.JSONField):
    def to_internal_value(self, data: Any) -> Any:
        value = super().to_internal_value(data)
        if len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) > MAX_PAYLOAD_BYTES:
            raise ValidationError("It is larger than 256 KB.")
        return value
