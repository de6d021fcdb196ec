"""How schedules and entries are shown, by the API and by the command line's --json."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as fields
from rest_framework.serializers import Serializer

from horus.accounts.models import Account
from horus.core import clock
from horus.core.api.shapes import Shape
from horus.core.outbound.rules import mask
from horus.core.text import MASK
from schedules.models import Schedule
from schedules.triggers.clock.cron import warnings_about
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app.models import Kind
from tasks_app.spending import usage
from tasks_app.targets.callback.target import METHODS
from tasks_app.targets.handler.built_in import shell_env
from tasks_app.targets.inputs import FIELDS_OF


class CronWarnings(fields.ListField):
    def __init__(self) -> None:
        help_text = "Ways in which the expression may not mean what was intended."
        super().__init__(child=fields.CharField(), source="cron", read_only=True, help_text=help_text)

    def to_representation(self, cron: Any) -> list[str]:
        return warnings_about(cron)


class ScheduleSerializer(Shape):
    id = fields.UUIDField()
    name = fields.CharField(source="job.name")
    kind = fields.ChoiceField(list(FIELDS_OF), source="job.kind")
    cron = fields.CharField()
    cron_description = fields.CharField()
    warnings = CronWarnings()
    timezone = fields.CharField()
    starts_at = fields.DateTimeField(allow_null=True)
    ends_at = fields.DateTimeField(allow_null=True)
    jitter_secs = fields.IntegerField()
    enabled = fields.BooleanField()
    suspended_reason = fields.CharField(allow_null=True)
    catch_up_policy = fields.ChoiceField(CatchUp.values)
    overlap = fields.ChoiceField(Overlap.values)
    max_attempts = fields.IntegerField(source="job.max_attempts", allow_null=True)
    retry_delay_secs = fields.IntegerField(source="job.retry_delay_secs")
    timeout_secs = fields.IntegerField(source="job.timeout_secs")
    owner = fields.CharField(source="job.owner.name")
    agent = fields.CharField(source="job.agent.name", allow_null=True)
    prompt = fields.CharField(source="job.prompt", allow_null=True)
    gate = fields.CharField(source="job.gate", allow_null=True)
    remember = fields.IntegerField(source="job.remember", allow_null=True)
    output_schema = fields.JSONField(source="job.output_schema", allow_null=True)
    max_cost_usd = fields.FloatField(source="job.max_cost_usd", allow_null=True)
    daily_budget_usd = fields.FloatField(source="job.daily_budget_usd", allow_null=True)
    monthly_budget_usd = fields.FloatField(source="job.monthly_budget_usd", allow_null=True)
    month_cost_usd = fields.SerializerMethodField(help_text="Of this UTC month's calls that have a price.")
    deliver_to = fields.SerializerMethodField(help_text="Queries are masked for anyone but the owner.")
    alert_to = fields.SerializerMethodField()
    handler_url = fields.SerializerMethodField(help_text="Its query is masked for anyone but the owner.")
    method = fields.ChoiceField(METHODS, source="job.method", allow_null=True)
    headers = fields.SerializerMethodField(help_text="The values are always masked.")
    body = fields.JSONField(source="job.body", allow_null=True)
    task = fields.CharField(source="job.handler", allow_null=True)
    payload = fields.JSONField(
        source="job.payload",
        allow_null=True,
        help_text="The env of horus.shell is masked for anyone but the owner.",
    )
    next_run_at = fields.DateTimeField(
        source="next_fire_at", allow_null=True, help_text="Null once it has ended."
    )
    last_run_at = fields.DateTimeField(allow_null=True)
    last_success_at = fields.DateTimeField(allow_null=True)
    last_trace_id = fields.UUIDField(allow_null=True)
    upcoming = fields.SerializerMethodField(help_text="The next three slots; none while it is disabled.")
    created_at = fields.DateTimeField(source="job.created_at")
    updated_at = fields.DateTimeField()

    def get_handler_url(self, schedule: Schedule) -> str | None:
        return self._shown(schedule, schedule.job.handler_url)

    def get_deliver_to(self, schedule: Schedule) -> list[str]:
        return [self._shown(schedule, destination) for destination in schedule.job.deliver_to or ()]

    def get_alert_to(self, schedule: Schedule) -> list[str]:
        return [self._shown(schedule, destination) for destination in schedule.alert_to or ()]

    def _shown(self, schedule: Schedule, url: str) -> str:
        return url if self._is_owners(schedule) else mask(url)

    def _is_owners(self, schedule: Schedule) -> bool:
        return bool(schedule.job.owner_id == self.context["viewer"].pk)

    def get_month_cost_usd(self, schedule: Schedule) -> float:
        return float(self.context["costs"].get(schedule.id, 0))

    def get_headers(self, schedule: Schedule) -> dict[str, str] | None:
        return dict.fromkeys(schedule.job.headers or (), MASK)

    @extend_schema_field(fields.ListField(child=fields.DateTimeField()))
    def get_upcoming(self, schedule: Schedule) -> list[str]:
        return [clock.iso(slot) for slot in schedule.upcoming(self.context["now"])]

    def to_representation(self, schedule: Schedule) -> dict[str, Any]:
        unused = [name for kind, names in FIELDS_OF.items() if kind != schedule.job.kind for name in names]
        shown = super().to_representation(schedule) | dict.fromkeys(unused)
        if not self._is_owners(schedule):
            shown["payload"] = shell_env.masked(shown["task"], shown["payload"])
        return shown


def show_schedules(schedules: Iterable[Schedule], viewer: Account) -> list[dict[str, Any]]:
    schedules = list(schedules)
    costs = usage.month_costs(schedule.id for schedule in schedules)
    context = {"viewer": viewer, "now": clock.now(), "costs": costs}
    return list(ScheduleSerializer(schedules, many=True, context=context).data)


def show_schedule(schedule: Schedule, viewer: Account) -> dict[str, Any]:
    return show_schedules([schedule], viewer)[0]


class PreviewSerializer(Serializer[Any]):
    cron = fields.CharField()
    cron_description = fields.CharField()
    warnings = CronWarnings()
    timezone = fields.CharField()
    upcoming = fields.ListField(child=fields.DateTimeField())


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
        return schedule.job.handler_url if schedule.job.kind == Kind.HTTP else None

    def get_alert_to(self, schedule: Schedule) -> list[str]:
        return schedule.alert_to or []

    def get_registered_at(self, schedule: Schedule) -> int:
        return int(schedule.job.created_at.timestamp())

    def get_last_run(self, schedule: Schedule) -> int | None:
        return int(schedule.last_success_slot.timestamp()) if schedule.last_success_slot else None
