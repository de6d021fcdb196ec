"""Turns django-celery-beat's periodic tasks into schedules that send the same messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from horus.core.clock import iso_seconds
from horus.core.text import cut
from schedules.importers import celery_timing
from schedules.importers.celery_dump import Dump
from schedules.importers.report import LeftOut, Report, Unusable
from schedules.triggers.clock.cron import zone
from schedules.triggers.clock.policies import CatchUp, Overlap
from tasks_app.targets.handler.built_in import celery_relay

# It covers sending the message, not the task's own work.
TIMEOUT_SECONDS = 300

_SECOND = timedelta(seconds=1)
# About as long as switching over takes.
_SOON = timedelta(hours=1)
# Beat makes up for missed slots once, and a slot that comes during a slow send is not lost.
_POLICIES = {"catch_up_policy": CatchUp.COALESCE.value, "overlap": Overlap.WAIT.value}


@dataclass
class Timing:
    cron: str
    timezone: str
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    only_on: tuple[str, ...] = ()

    def fields(self) -> dict[str, str]:
        bounds = {"starts_at": self.starts_at, "ends_at": self.ends_at}
        written = {name: iso_seconds(moment) for name, moment in bounds.items() if moment}
        return {"cron": self.cron, "timezone": self.timezone, **written}


def convert(content: bytes, timezone: str | None, *, queue: str | None, now: datetime) -> Report:
    report, dump = Report(), Dump(content, timezone)
    for fields in sorted(dump.tasks, key=lambda fields: str(fields.get("name"))):
        with report.job(cut(str(fields.get("name")), 200)) as differences:
            row = dump.task(fields)
            if not row["enabled"]:
                raise LeftOut("It is disabled, and 'horus schedule enable --all' would start it.")
            timing = _timing(row, dump, timezone, now)
            payload = _payload(row, timing, queue)
            celery_relay.RelayInput.check(payload)
            target = {"task": celery_relay.NAME, "payload": payload, "timeout_secs": TIMEOUT_SECONDS}
            report.add(" ".join(row["name"].split()), timing.fields() | target | _POLICIES)
            differences += _differences(row, timing, queue)
            if (first := timing.starts_at) and first < now + _SOON and _is_rare(row, dump):
                due = f"Its next run is due at {iso_seconds(first)}."
                differences.append(f"{due} Unless it is enabled by then, run it by hand.")
            report.remark(
                "Set HORUS_CELERY_BROKER_URL on Horus's workers, and keep your Celery workers running."
            )
            if row["crontab"] is not None and _changes_clocks(timing.timezone, now):
                report.remark(
                    "When clocks change, Horus runs a skipped time of day as soon as the gap ends, "
                    "and runs hourly jobs in both passes of a repeated hour. Celery differs in both."
                )
    return report


def _is_rare(row: Mapping[str, Any], dump: Dump) -> bool:
    """Whether a slot that passes before the switch leaves a long wait for the next, or has none."""
    if row["one_off"] or row["clocked"] is not None:
        return True
    return (
        row["interval"] is not None
        and celery_timing.interval(dump.schedule("interval", row["interval"])) > _SOON
    )


def _timing(row: Mapping[str, Any], dump: Dump, timezone: str | None, now: datetime) -> Timing:
    start, expires = row["start_time"], row["expires"]
    if expires and expires <= now:
        raise LeftOut(f"It expired at {iso_seconds(expires)}.")
    if row["interval"] is not None:
        length = celery_timing.interval(dump.schedule("interval", row["interval"]))
        first = _first_of_interval(row, length, now)
        timing = Timing(celery_timing.every(length), timezone or "UTC", first)
    elif row["crontab"] is not None:
        schedule = dump.schedule("crontab", row["crontab"])
        if not (zone_name := schedule["timezone"] or timezone):
            raise Unusable("A crontab in the dump has no zone. Give --timezone with your Celery app's zone.")
        calendar = celery_timing.calendar(schedule)
        timing = Timing(calendar.cron, zone(zone_name).key, start, only_on=calendar.only_on)
        first = calendar.next_after(max(now, start - _SECOND) if start else now, zone_name)
    elif row["solar"] is not None:
        raise LeftOut("Horus has no solar schedules.")
    elif row["clocked"] is not None:
        clocked = dump.schedule("clocked", row["clocked"])["clocked_time"]
        return _once(max(clocked, start or clocked), row, now)
    else:
        raise LeftOut("It has no schedule.")
    if row["one_off"]:
        return _once(first, row, now)
    if expires and first >= expires:
        raise LeftOut("It expires before its next run.")
    # Beat sends nothing at the very instant of expiry.
    timing.ends_at = expires and expires - _SECOND
    return timing


def _first_of_interval(row: Mapping[str, Any], length: timedelta, now: datetime) -> datetime:
    """When beat would next send it. Counting from there keeps the job's rhythm."""
    start: datetime | None = row["start_time"]
    if start and not row["last_run_at"]:
        return start
    try:
        due: datetime = (row["last_run_at"] or row["date_changed"] or now) + length
    except OverflowError:
        raise LeftOut("Its interval is too long.") from None
    return max(due, start or due)


def _once(moment: datetime, row: Mapping[str, Any], now: datetime) -> Timing:
    if row["total_run_count"]:
        raise LeftOut("It runs once, and has run.")
    if moment <= now:
        raise LeftOut(
            f"It runs once, and was due at {iso_seconds(moment)}. Let beat send it before you switch."
        )
    if row["expires"] and row["expires"] <= moment:
        raise LeftOut("It expires before its one run.")
    cron, starts_at, ends_at = celery_timing.once(moment)
    return Timing(cron, "UTC", starts_at, ends_at)


def _payload(row: Mapping[str, Any], timing: Timing, queue: str | None) -> dict[str, Any]:
    payload = {name: row[name] for name in ("task", "args", "kwargs") if row[name]}
    payload["queue"] = row["queue"] or queue or celery_relay.DEFAULT_QUEUE
    payload |= {name: row[name] for name in ("exchange", "routing_key") if row[name]}
    if row["priority"] is not None:
        payload["priority"] = row["priority"]
    if row["expires"]:
        payload["expires"] = iso_seconds(row["expires"])
    elif row["expire_seconds"]:
        payload["expire_seconds"] = row["expire_seconds"]
    # Beat adds these two, and django-celery-results reads the first.
    payload["headers"] = {
        **(row["headers"] or {}),
        "periodic_task_name": row["name"],
        "celery_beat_task": True,
    }
    if timing.only_on:
        payload["only_on"] = {"weekdays": list(timing.only_on), "timezone": timing.timezone}
    return payload


def _differences(row: Mapping[str, Any], timing: Timing, queue: str | None) -> list[str]:
    differences = []
    if row["task"] == "celery.backend_cleanup":
        differences.append(
            "Beat adds this task itself, to delete old results. It is kept, as nothing else would."
        )
    if not (row["queue"] or queue or (row["exchange"] and row["routing_key"])):
        differences.append(
            f"It names no queue, and goes to '{celery_relay.DEFAULT_QUEUE}'. The dump lacks your app's "
            "routes: if they send it elsewhere, change its queue or give --queue."
        )
    if bool(row["exchange"]) != bool(row["routing_key"]):
        differences.append(
            "An exchange and a routing key count only together, so it goes straight to its queue."
        )
    if timing.only_on:
        differences.append(
            "Cron cannot join its two day fields with AND. It runs on each of its dates, "
            f"and sends the task only on {', '.join(timing.only_on)}."
        )
    return differences


def _changes_clocks(timezone: str, now: datetime) -> bool:
    year = (now + timedelta(weeks=weeks) for weeks in range(53))
    return len({moment.astimezone(zone(timezone)).utcoffset() for moment in year}) > 1
