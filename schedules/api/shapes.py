"""How schedules and entries are shown, by the API and by the command line's --json."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as fields
from rest_framework.serializers import Serializer

from horus.accounts.models import Account
from horus.core import clock, encryption
from horus.core.api.shapes import Shape
from horus.core.inputs import AnyField, value_type
from horus.core.text import MASK
from schedules.failed_deliveries import failed_deliveries
from schedules.inbox import chains, items
from schedules.inputs import FIELDS, PATHS, masked
from schedules.models import Schedule
from schedules.spending import Spending
from schedules.triggers.clock.cron import warnings_about
from tasks_app.api.budgets import BudgetSerializer, show_budgets
from tasks_app.targets.inputs import FIELDS_OF, FOREIGN_FIELDS


class CronWarnings(fields.ListField):
    def __init__(self) -> None:
        help_text = "Ways in which the expression may not mean what was intended."
        super().__init__(child=fields.CharField(), source="cron", read_only=True, help_text=help_text)

    def to_representation(self, cron: Any) -> list[str]:
        return warnings_about(cron)


_ENCRYPTED = ("handler_url", "watch", "deliver_to", "alert_to")
_MASKED = "Its secrets are masked for anyone but the owner."
_SHOWN_AS: dict[type, type[AnyField]] = {
    bool: fields.BooleanField,
    int: fields.IntegerField,
    float: fields.FloatField,
    str: fields.CharField,
    datetime: fields.DateTimeField,
}


def _shown(name: str, given: AnyField) -> AnyField:
    """The field that shows what an input's field has stored."""
    source = None if PATHS[name] == name else PATHS[name]
    options: dict[str, Any] = {"source": source, "allow_null": given.allow_null}
    if "mask" in given.style:
        options["help_text"] = _MASKED
    if isinstance(given, fields.ChoiceField):
        return fields.ChoiceField(list(given.choices), **options)
    return _SHOWN_AS.get(value_type(given), fields.JSONField)(**options)


class FollowerSerializer(Serializer[Any]):
    id = fields.UUIDField()
    name = fields.CharField()


class FailedDeliverySerializer(Serializer[Any]):
    task_id = fields.UUIDField()
    to = fields.CharField()
    at = fields.DateTimeField()
    error = fields.CharField(allow_null=True)


class ScheduleSerializer(Shape):
    """Each field that a schedule is given, and what Horus knows of it."""

    id = fields.UUIDField()
    owner = fields.CharField(source="job.owner.name")
    cron_description = fields.CharField()
    warnings = fields.SerializerMethodField(help_text="About its expression, or a budget that cannot work.")
    suspended_reason = fields.CharField(allow_null=True)
    month_cost_usd = fields.SerializerMethodField(help_text="Of this UTC month's calls that have a price.")
    month_forecast_usd = fields.SerializerMethodField(
        help_text="What the whole UTC month is likely to cost. Null if it is unpriced, or has yet to run."
    )
    unpriced = fields.SerializerMethodField(
        help_text="Its agent, or a call of this month, has no known price, so `month_cost_usd` is not all."
    )
    budgets = fields.SerializerMethodField(help_text="Its own, its account's and its tenant's.")
    next_run_at = fields.DateTimeField(
        source="next_fire_at", allow_null=True, help_text="Null once it has ended, or without a clock."
    )
    webhook_url = fields.CharField(allow_null=True)
    inputs_waiting = fields.SerializerMethodField(help_text="In its inbox, and not yet tasks.")
    after_id = fields.UUIDField(allow_null=True)
    followers = fields.SerializerMethodField(help_text=f"The first {chains.FOLLOWERS_SHOWN} that it starts.")
    failed_run_id = fields.UUIDField(allow_null=True, help_text="Its latest failure since a success.")
    failed_deliveries = fields.SerializerMethodField(help_text="Where its latest message did not arrive.")
    last_run_at = fields.DateTimeField(allow_null=True)
    last_success_at = fields.DateTimeField(allow_null=True)
    last_trace_id = fields.UUIDField(allow_null=True)
    upcoming = fields.SerializerMethodField(help_text="The next three slots; none while it is disabled.")
    created_at = fields.DateTimeField(source="job.created_at")
    updated_at = fields.DateTimeField()

    # These are shown otherwise than they are given.
    cron = fields.CharField(help_text="Empty if it has no clock.")
    skip_dates = fields.SerializerMethodField()
    after = fields.CharField(source="after.name", allow_null=True)
    webhook_secret = fields.CharField(
        source="new_webhook_secret", allow_null=True, help_text="Null, but in the answer that generated it."
    )
    agent = fields.CharField(source="job.agent.name", allow_null=True)
    meter = fields.CharField(source="job.agent.name", allow_null=True)
    timeout_secs = fields.IntegerField(source="job.timeout_secs")
    metadata = fields.DictField(source="job.metadata", child=fields.CharField())
    watch = fields.SerializerMethodField(help_text=_MASKED)
    deliver_to = fields.SerializerMethodField(help_text=_MASKED)
    alert_to = fields.SerializerMethodField(help_text=_MASKED)
    handler_url = fields.CharField(
        source="job.handler_url", allow_null=True, read_only=True, help_text=_MASKED
    )
    headers = fields.SerializerMethodField(help_text="The values are always masked.")

    def get_fields(self) -> dict[str, Any]:
        return {name: _shown(name, FIELDS[name]) for name in PATHS} | super().get_fields()

    def get_inputs_waiting(self, schedule: Schedule) -> int:
        return int(self.context["inputs_waiting"][schedule.id])

    @extend_schema_field(FollowerSerializer(many=True))
    def get_followers(self, schedule: Schedule) -> list[dict[str, str]]:
        return [{"id": str(id), "name": name} for id, name in self.context["followers"].get(schedule.id, ())]

    @extend_schema_field(FailedDeliverySerializer(many=True))
    def get_failed_deliveries(self, schedule: Schedule) -> list[Any]:
        failed = self.context["failed_deliveries"].get(schedule.id, ())
        return [FailedDeliverySerializer(each).data for each in failed]

    def get_skip_dates(self, schedule: Schedule) -> list[str]:
        return schedule.skip_dates or []

    def get_watch(self, schedule: Schedule) -> list[str] | None:
        return schedule.job.watch or []

    def get_deliver_to(self, schedule: Schedule) -> list[str]:
        return schedule.job.deliver_to or []

    def get_alert_to(self, schedule: Schedule) -> list[str]:
        return schedule.alert_to or []

    def get_month_cost_usd(self, schedule: Schedule) -> float:
        return float(self._spending.this_month(schedule).spent)

    def get_month_forecast_usd(self, schedule: Schedule) -> float | None:
        forecast = self._spending.forecast(schedule)
        return None if forecast is None else float(forecast)

    def get_unpriced(self, schedule: Schedule) -> bool:
        return self._spending.is_unpriced(schedule)

    @extend_schema_field(BudgetSerializer(many=True))
    def get_budgets(self, schedule: Schedule) -> list[dict[str, Any]]:
        spending = self._spending
        return show_budgets(spending.budgets(schedule, self.context["viewer"]), spending.used, spending.now)

    def get_warnings(self, schedule: Schedule) -> list[str]:
        return warnings_about(schedule.cron) + self._spending.warnings(schedule)

    @property
    def _spending(self) -> Spending:
        spending: Spending = self.context["spending"]
        return spending

    def get_headers(self, schedule: Schedule) -> dict[str, str] | None:
        return dict.fromkeys(schedule.job.headers or (), MASK)

    @extend_schema_field(fields.ListField(child=fields.DateTimeField()))
    def get_upcoming(self, schedule: Schedule) -> list[str]:
        return [clock.iso(slot) for slot in schedule.upcoming(self.context["now"])]

    def to_representation(self, schedule: Schedule) -> dict[str, Any]:
        shown = super().to_representation(schedule) | dict.fromkeys(FOREIGN_FIELDS[schedule.job.kind])
        shown |= {name: encryption.shown(shown[name]) for name in _ENCRYPTED}
        return shown if schedule.job.owner_id == self.context["viewer"].pk else masked(shown)


def show_schedules(schedules: Iterable[Schedule], viewer: Account) -> list[dict[str, Any]]:
    schedules = list(schedules)
    context = {"viewer": viewer, "now": (now := clock.now()), "spending": Spending(schedules, now)}
    ids = [schedule.id for schedule in schedules]
    context["inputs_waiting"], context["followers"] = items.count_waiting(ids), chains.first_followers(ids)
    context["failed_deliveries"] = failed_deliveries(schedules)
    return list(ScheduleSerializer(schedules, many=True, context=context).data)


def show_schedule(schedule: Schedule, viewer: Account) -> dict[str, Any]:
    return show_schedules([schedule], viewer)[0]


class PreviewSerializer(Serializer[Any]):
    cron = fields.CharField()
    cron_description = fields.CharField()
    warnings = CronWarnings()
    timezone = fields.CharField()
    upcoming = fields.ListField(child=fields.DateTimeField())


class BackfillPlanSerializer(Serializer[Any]):
    slots = fields.IntegerField()
    dry_run = fields.BooleanField()
    estimated_cost_usd = fields.FloatField(allow_null=True, help_text="From its recent runs, if it has any.")


class BackfillSerializer(Serializer[Any]):
    status = fields.ChoiceField(["running", "completed", "cancelled"])
    to = fields.DateTimeField()
    slots = fields.IntegerField()
    done = fields.IntegerField(help_text="Slots whose tasks have ended, in any way.")
    failed = fields.IntegerField()
    failed_slots = fields.ListField(child=fields.DateTimeField(), help_text="The first 100.")
    next_slot = fields.DateTimeField(allow_null=True)
    created_at = fields.DateTimeField()

    def get_fields(self) -> dict[str, Any]:
        return {"from": fields.DateTimeField()} | super().get_fields()


class EntrySerializer(Shape):
    name = fields.CharField(source="job.name")
    cron = fields.CharField(source="entry_cron")
    kind = fields.ChoiceField(list(FIELDS_OF), source="job.kind")
    handler_url = fields.SerializerMethodField()
    timeout_secs = fields.IntegerField(source="job.timeout_secs")
    enabled = fields.BooleanField()
    jitter_secs = fields.IntegerField()
    alert_to = fields.SerializerMethodField()
    registered_at = fields.SerializerMethodField(help_text="Unix seconds.")
    last_run = fields.SerializerMethodField(help_text="The last slot that succeeded, in Unix seconds.")

    def get_handler_url(self, schedule: Schedule) -> str | None:
        return encryption.shown(schedule.job.handler_url) or None

    def get_alert_to(self, schedule: Schedule) -> list[str]:
        return encryption.shown(schedule.alert_to or [])

    def get_registered_at(self, schedule: Schedule) -> int:
        return int(schedule.job.created_at.timestamp())

    def get_last_run(self, schedule: Schedule) -> int | None:
        return int(schedule.last_success_slot.timestamp()) if schedule.last_success_slot else None
