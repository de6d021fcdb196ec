"""The fields that callers may give for a schedule, an entry, a preview or a backfill."""

from datetime import datetime
from functools import cache
from typing import Any

import tzlocal
from django.conf import settings
from rest_framework import serializers

from horus.accounts.models import Account
from horus.accounts.operations import BudgetInput
from horus.core.cli.options import CALENDAR, INPUTS, RESULTS, TARGET, WHEN, optional
from horus.core.errors import ValidationError
from horus.core.inputs import AnyField, Flag, Input, Moment, Name, Text, Whole, Zone, option
from schedules.models import AfterOn, Schedule
from schedules.triggers.clock.calendars import calendar_name, read_days
from schedules.triggers.clock.cron import CronError, normalise, zone
from schedules.triggers.clock.policies import CatchUp, Overlap
from schedules.triggers.webhook.signatures import Scheme
from tasks_app.targets.agent.watch.urls import WatchedUrls
from tasks_app.targets.base import Payload
from tasks_app.targets.delivery.destinations import Destinations
from tasks_app.targets.inputs import COLUMNS, DAY_SECONDS, TargetInput

_CRON_EXAMPLES = "Such as '0 8 * * MON-FRI', '@daily' or '@every 90m'."
_CRON_ALIASES = {"schedule": "cron", "cron_expression": "cron"}


def default_timezone(owner: Account | None = None) -> str:
    return str((owner and owner.timezone) or settings.HORUS_TZ or _machine_timezone())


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


class Bound(Moment):
    """A schedule's start or end. Slots are whole seconds, and so is this."""

    def enforce_timezone(self, value: datetime) -> datetime:
        return super().enforce_timezone(value).replace(microsecond=0)


class SkippedDays(Text):
    def to_internal_value(self, data: Any) -> str:
        try:
            days = read_days(super().to_internal_value(data))
        except CronError as error:
            raise ValidationError(str(error)) from None
        return "..".join(day.isoformat() for day in dict.fromkeys(days))


class Holidays(Text):
    def to_internal_value(self, data: Any) -> str:
        try:
            return calendar_name(super().to_internal_value(data))
        except CronError as error:
            raise ValidationError(str(error)) from None


class TimingInput(Input):
    aliases = _CRON_ALIASES

    timezone = Zone(**option(WHEN, "An IANA zone, such as Europe/Rome. Default: its owner's.", value="ZONE"))
    starts_at = Bound(allow_null=True, **option(WHEN, "No slot comes before it. @every counts from it."))
    ends_at = Bound(allow_null=True, **option(WHEN, "No slot comes after it."))
    skip_dates = serializers.ListField(
        child=SkippedDays(max_length=50),
        max_length=1000,
        allow_null=True,
        **option(CALENDAR, "Days without slots, such as 2027-12-24 or 2027-12-24..2027-12-31.", value="DAYS"),
    )
    holidays = Holidays(
        max_length=64,
        allow_null=True,
        **option(CALENDAR, "No slots on its holidays: US, DE-BY, NYSE.", value="CALENDAR", read=optional),
    )
    paused_until = Bound(allow_null=True, **option(CALENDAR, "Disables it now, and enables it then."))


class ScheduleInput(TimingInput, TargetInput, BudgetInput):
    aliases = {**TargetInput.aliases, **_CRON_ALIASES}

    name = Name()
    cron = Cron(
        allow_null=True,
        allow_blank=True,
        **option(
            WHEN,
            f"{_CRON_EXAMPLES} Null is no clock.",
            value="EXPR",
            read=lambda text: None if text.lower() == "none" else text,
            hint="Here, write 'none'.",
        ),
    )
    webhook = serializers.ChoiceField(
        Scheme.values,
        allow_null=True,
        **option(INPUTS, "A POST that is signed this way starts it.", value="SCHEME", read=optional),
    )
    webhook_secret = Name(
        max_length=1000,
        allow_null=True,
        **option(INPUTS, "Without one, a secret is generated and shown once.", value="SECRET"),
    )
    after = Name(
        allow_null=True,
        **option(INPUTS, "Another schedule of its owner, whose ending starts it.", read=optional),
    )
    after_on = serializers.ChoiceField(
        AfterOn.values, **option(INPUTS, "Which of those endings count.", value="ENDING")
    )
    batch_secs = Whole(
        min_value=0, max_value=DAY_SECONDS, **option(INPUTS, "Inputs that come within this time share a run.")
    )
    jitter_secs = Whole(
        min_value=0, max_value=DAY_SECONDS, **option(WHEN, "It fires up to this long after each slot.")
    )
    enabled = Flag(**option(WHEN, "Whether it fires. Enabling ends a suspension.", "--enabled/--disabled"))
    catch_up_policy = serializers.ChoiceField(
        CatchUp.values, **option(WHEN, "Missed slots run once, each or never.", "--catch-up", value="POLICY")
    )
    overlap = serializers.ChoiceField(
        Overlap.values, **option(WHEN, "For a slot that comes while a run is under way.", value="POLICY")
    )
    watch = WatchedUrls(**option(TARGET, "Pages and feeds. The agent runs only for what is new at them."))
    remember = Whole(
        allow_null=True, min_value=0, max_value=50, **option(TARGET, "Past reports the agent sees.", read=int)
    )
    alert_to = Destinations(**option(RESULTS, "Told when it starts to fail, and when it recovers."))

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not (self.partial or fields.get("cron", "") != "" or fields.get("webhook") or fields.get("after")):
            raise ValidationError(
                {"cron": "Give cron, webhook or after. For one that runs only by hand, make cron null."}
            )
        return fields


FIELDS: dict[str, AnyField] = dict(ScheduleInput().fields.items())
# Where each field is stored: in the schedule's column of its name, or else in its job's.
PATHS = {name: name for name in FIELDS if hasattr(Schedule, name)}
PATHS |= {name: f"job.{COLUMNS[name]}" for name in FIELDS if name not in PATHS}
_MASKS = {name: field.style["mask"] for name, field in FIELDS.items() if "mask" in field.style}


def masked(shown: dict[str, Any]) -> dict[str, Any]:
    """A schedule's fields, with their secrets hidden."""
    return shown | {name: mask(shown[name], shown) for name, mask in _MASKS.items() if shown.get(name)}


class RunNowInput(Input):
    deliver = Flag(default=True, help_text="False is a trial: it sends nothing and leaves memory alone.")
    input = Payload(required=False, allow_null=True, help_text="JSON for this run, up to 256 KB.")


class BackfillInput(Input):
    to = Moment(help_text="The end of the range, which is included. It must have passed.")
    dry_run = Flag(default=False, help_text="Count the slots, and run none.")

    def get_fields(self) -> dict[str, Any]:
        return {"from": Moment(help_text="The start of the range, which is included.")} | super().get_fields()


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


class PreviewInput(TimingInput):
    cron = Cron(help_text=_CRON_EXAMPLES)
    after = Moment(required=False, help_text="The default is now.")
    count = Whole(default=3, min_value=1, max_value=100, help_text="How many slots: 3 by default, up to 100.")
