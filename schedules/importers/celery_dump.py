"""Reads the JSON of `dumpdata django_celery_beat`, and checks each row as it is needed."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from rest_framework import serializers

from schedules.importers.report import LeftOut, Unusable
from schedules.triggers.clock.cron import zone

_PREFIX = "django_celery_beat."
_HOW = "Make the file with: python manage.py dumpdata django_celery_beat --output FILE"


class _Time(serializers.DateTimeField):
    def enforce_timezone(self, value: datetime) -> datetime:
        if not 1970 <= value.year <= 9000:
            raise serializers.ValidationError("The year must be between 1970 and 9000.")
        if value.tzinfo is None:
            # The project has USE_TZ off.
            if not self.context["timezone"]:
                raise Unusable("The dump's times have no offset. Give --timezone with the zone they are in.")
            value = value.replace(tzinfo=zone(self.context["timezone"]))
        return value.astimezone(UTC).replace(microsecond=0)


class _Json(serializers.CharField):
    def __init__(self, kind: type) -> None:
        super().__init__(default=None, allow_null=True, allow_blank=True)
        self._kind = kind

    def to_internal_value(self, data: Any) -> Any:
        try:
            value = json.loads(super().to_internal_value(data))
        except (ValueError, RecursionError):
            raise serializers.ValidationError("It is not JSON.") from None
        if value is not None and not isinstance(value, self._kind):
            raise serializers.ValidationError(
                f"It is not a JSON {'list' if self._kind is list else 'object'}."
            )
        return value

    def run_validators(self, value: Any) -> None:
        """Those of text do not apply to what it was parsed into."""


def _optional(field: type[Any], **options: Any) -> Any:
    """Older releases of django-celery-beat lack some columns."""
    return field(default=None, allow_null=True, **options)


class _PeriodicTask(serializers.Serializer[Any]):
    name = serializers.CharField(trim_whitespace=False)
    task = serializers.CharField()
    enabled = serializers.BooleanField(default=True)
    one_off = serializers.BooleanField(default=False)
    total_run_count = serializers.IntegerField(default=0)
    args = _Json(list)
    kwargs = _Json(dict)
    headers = _Json(dict)
    queue, exchange, routing_key = (_optional(serializers.CharField, allow_blank=True) for _ in range(3))
    priority, expire_seconds = (_optional(serializers.IntegerField) for _ in range(2))
    interval, crontab, solar, clocked = (_optional(serializers.IntegerField) for _ in range(4))
    start_time, expires, last_run_at, date_changed = (_optional(_Time) for _ in range(4))


class _Interval(serializers.Serializer[Any]):
    every = serializers.IntegerField()
    period = serializers.ChoiceField(["days", "hours", "minutes", "seconds", "microseconds"])


class _Crontab(serializers.Serializer[Any]):
    minute, hour, day_of_month, month_of_year, day_of_week = (
        serializers.CharField(trim_whitespace=False, max_length=500) for _ in range(5)
    )
    timezone = _optional(serializers.CharField, allow_blank=True)


class _Clocked(serializers.Serializer[Any]):
    clocked_time = _Time()


class Dump:
    def __init__(self, content: bytes, timezone: str | None) -> None:
        self._timezone = timezone
        try:
            objects = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise Unusable(f"It is not JSON: {error}. {_HOW}") from None
        if not isinstance(objects, list) or not all(map(_is_object, objects)):
            raise Unusable(f"It is not a list of Django's objects. {_HOW}")
        self.tasks = [item["fields"] for item in objects if item["model"] == f"{_PREFIX}periodictask"]
        self._rows = {(item["model"], str(item.get("pk"))): item["fields"] for item in objects}

    def task(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return self._checked(_PeriodicTask, fields)

    def schedule(self, kind: str, pk: int) -> dict[str, Any]:
        if (fields := self._rows.get((f"{_PREFIX}{kind}schedule", str(pk)))) is None:
            raise LeftOut(f"Its {kind} schedule is not in the dump. {_HOW}")
        return self._checked({"interval": _Interval, "crontab": _Crontab, "clocked": _Clocked}[kind], fields)

    def _checked(self, shape: type[serializers.Serializer[Any]], fields: Mapping[str, Any]) -> dict[str, Any]:
        row = shape(data=fields, context={"timezone": self._timezone})
        row.is_valid(raise_exception=True)
        return dict(row.validated_data)


def _is_object(item: Any) -> bool:
    return (
        isinstance(item, dict) and isinstance(item.get("model"), str) and isinstance(item.get("fields"), dict)
    )
