"""The fields that callers may give for a schedule, an entry or a preview."""

from datetime import datetime
from functools import cache
from typing import Any

import tzlocal
from django.conf import settings
from rest_framework import serializers

from horus.accounts.operations import BudgetInput
from horus.core.errors import ValidationError
from horus.core.inputs import Flag, Input, Moment, Name, Text, Whole
from schedules.triggers.clock.cron import CronError, normalise, zone
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app.targets.base import Payload
from tasks_app.targets.delivery.destinations import Destinations
from tasks_app.targets.inputs import DAY_SECONDS, TargetInput

_CRON_ALIASES = {"schedule": "cron", "cron_expression": "cron"}


def default_timezone() -> str:
    return str(settings.HORUS_TZ or _machine_timezone())


@cache
def _machine_timezone() -> str:
    try:
        return zone(tzlocal.get_localzone_name() or "UTC").key
    except (CronError, LookupError):
        raise ValidationError(
            {"timezone": "This machine's zone has no IANA name: give one, or set HORUS_TZ."}
        ) from None


class Cron(Text):
    """Checked here, and left as it was written."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=500, **options)

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        try:
            normalise(text)
        except CronError as error:
            raise ValidationError(str(error)) from None
        return text


class Zone(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=64, **options)

    def to_internal_value(self, data: Any) -> str:
        try:
            return zone(super().to_internal_value(data)).key
        except CronError as error:
            raise ValidationError(str(error)) from None


class Bound(Moment):
    """A schedule's start or end. Slots are whole seconds, and so is this."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, allow_null=True, **options)

    def enforce_timezone(self, value: datetime) -> datetime:
        return super().enforce_timezone(value).replace(microsecond=0)


class ScheduleInput(TargetInput, BudgetInput):
    aliases = {**TargetInput.aliases, **_CRON_ALIASES}

    name = Name()
    cron = Cron()
    timezone = Zone(required=False)
    enabled = Flag(required=False)
    catch_up_policy = serializers.ChoiceField(CatchUp.values, required=False)
    overlap = serializers.ChoiceField(Overlap.values, required=False)
    starts_at = Bound(help_text="No slot comes before it. An @every interval is counted from it.")
    ends_at = Bound(help_text="No slot comes after it.")
    jitter_secs = Whole(
        required=False,
        min_value=0,
        max_value=DAY_SECONDS,
        help_text="It fires up to this long after each slot.",
    )
    remember = Whole(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=50,
        help_text="Past reports shown to the agent.",
    )
    alert_to = Destinations(help_text="Told when it starts to fail, and when it recovers.")


class RunNowInput(Input):
    deliver = Flag(default=True, help_text="False is a trial: it sends nothing and leaves memory alone.")


class EntryInput(Input):
    aliases = _CRON_ALIASES

    name = Name()
    cron = Cron()
    task = Name(required=False, allow_null=True, allow_blank=True)
    handler_url = Text(required=False, allow_null=True, allow_blank=True, max_length=4096)
    payload = Payload(default=None, allow_null=True)
    timeout_secs = Whole(default=None, allow_null=True)
    timezone = Zone(default="UTC")
    enabled = Flag(default=True)
    jitter_secs = Whole(default=0, min_value=0, max_value=DAY_SECONDS)
    alert_to = Destinations(default=None)

    def validate_name(self, name: str) -> str:
        # In /api/entries/{name}, such a name would be read as another, and could not be cancelled.
        if name.endswith("/") or {".", ".."} & set(name.split("/")):
            raise ValidationError("It is part of a URL, so it cannot end in / or have a . or .. segment.")
        return name

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields.get("task") and not fields.get("handler_url"):
            raise ValidationError("Give a target: task or handler_url.")
        return fields


class PreviewInput(Input):
    aliases = _CRON_ALIASES

    cron = Cron()
    timezone = Zone(required=False)
    after = Moment(required=False)
    starts_at = Bound()
    ends_at = Bound()
    count = Whole(default=3, min_value=1, max_value=100)
