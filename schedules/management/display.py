"""Schedules and their histories for a person to read."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from horus.accounts.models import Account
from horus.core import money
from horus.core.cli.options import by_heading
from horus.core.cli.terminal import brief, details, table, when
from horus.core.inputs import stem, value_type
from schedules.api.shapes import show_schedule
from schedules.inputs import FIELDS
from schedules.models import Schedule
from tasks_app.api.shapes import show_runs
from tasks_app.management.budget_display import budget_label, budget_text
from tasks_app.management.display import RUN_HEADINGS, run_cells, skip_cells, zone_of
from tasks_app.metadata import as_lines
from tasks_app.models import Run, Task
from tasks_app.targets.inputs import FIELDS_OF

_SHOWN_ABOVE: tuple[str, ...] = (
    "name",
    "kind",
    "enabled",
    "cron",
    "timezone",
    "starts_at",
    "ends_at",
    "jitter_secs",
)
_SHOWN_ABOVE += ("paused_until", "webhook", "webhook_secret", "after", "after_on", "batch_secs")
_LABELS = {"handler_url": "url", "catch_up_policy": "catch-up"}


def next_slot(schedule: Schedule) -> str | None:
    return (
        when(schedule.next_fire_at, zone_of(schedule.job))
        if schedule.enabled or schedule.paused_until
        else None
    )


def outlook(schedule: Schedule) -> str:
    if schedule.paused_until:
        return f"It is {_state(schedule)}."
    if not schedule.enabled:
        return "It is disabled."
    why_none = "it has ended" if schedule.ends_at else "every slot is on a day off"
    return f"Next run: {next_slot(schedule) or f'none, {why_none}'}." if schedule.cron else ""


def _triggers(schedule: Schedule) -> str:
    webhook, after = (
        schedule.webhook and "webhook",
        f"after {schedule.after.name}" if schedule.after else None,
    )
    return ", ".join(filter(None, (schedule.cron, webhook, after))) or "by hand"


def _state(schedule: Schedule) -> str:
    if schedule.paused_until:
        return f"paused until {when(schedule.paused_until, zone_of(schedule.job))}"
    return "enabled" if schedule.enabled else "suspended" if schedule.suspended_reason else "disabled"


def schedule_table(schedules: Iterable[Schedule], shapes: Iterable[dict[str, Any]]) -> str:
    def cells(schedule: Schedule, shape: dict[str, Any]) -> tuple[Any, ...]:
        target = f"{shape['kind']} {brief(shape[FIELDS_OF[shape['kind']][0]], 60)}"
        times = next_slot(schedule), when(schedule.last_run_at, zone_of(schedule.job))
        return shape["name"], shape["owner"], _state(schedule), _triggers(schedule), *times, target

    headings = ("name", "owner", "state", "when", "next run", "last run", "target")
    return table(headings, map(cells, schedules, shapes))


def schedule_page(schedule: Schedule, viewer: Account) -> str:
    shape, zone = show_schedule(schedule, viewer), zone_of(schedule.job)
    return details(
        {
            "name": shape["name"],
            "id": shape["id"],
            "owner": shape["owner"],
            "state": _state(schedule),
            "reason": schedule.suspended_reason,
            "cron": schedule.cron and f"{schedule.cron} ({schedule.cron_description})",
            "runs": None if _triggers(schedule) == schedule.cron else schedule.triggers_description,
            "webhook": schedule.webhook and f"{schedule.webhook_url} ({schedule.webhook})",
            "batch": f"{schedule.batch_secs} s" if schedule.batch_secs else None,
            "inputs waiting": shape["inputs_waiting"] or None,
            "warning": "\n".join(shape["warnings"]),
            "timezone": schedule.timezone,
            "starts": when(schedule.starts_at, zone),
            "ends": when(schedule.ends_at, zone),
            "jitter": f"{schedule.offset_secs} s of {schedule.jitter_secs} s"
            if schedule.jitter_secs
            else None,
            "upcoming": "\n".join(str(when(slot, zone)) for slot in shape["upcoming"]),
            **dict(_setting(name, shape[name]) for name in by_heading(FIELDS) if name not in _SHOWN_ABOVE),
            "retry backoff": f"x{shape['retry_backoff']:g}" if shape["retry_backoff"] != 1 else None,
            "remember": shape["remember"] or None,
            "max attempts": shape["max_attempts"] or "unlimited",
            **{budget_label(budget): budget_text(budget) for budget in shape["budgets"]},
            "spent this month": _spent(shape),
            "month forecast": _dollars(shape["month_forecast_usd"] or None),
            "last run": when(schedule.last_run_at, zone),
            "last success": when(schedule.last_success_at, zone),
            "last trace": schedule.last_trace_id,
        }
    )


def _setting(name: str, value: Any) -> tuple[str, Any]:
    """A field's label and its text."""
    if name == "headers":
        value = [f"{header}: {text}" for header, text in (value or {}).items()]
    elif name == "metadata":
        value = as_lines(value)
    if value is not None and name != stem(name):
        value = _dollars(value) if name.endswith("_usd") else f"{value} s"
    elif isinstance(value, list) and value_type(FIELDS[name]) is not object:
        value = "\n".join(map(str, value))
    return _LABELS.get(name, stem(name).replace("_", " ")), value


def _spent(shape: dict[str, Any]) -> str | None:
    cost = shape["month_cost_usd"]
    if shape["unpriced"]:
        return f"{_dollars(cost)}, and unpriced calls" if cost else "unpriced"
    return _dollars(cost) if cost or shape["agent"] or shape["meter"] else None


def _dollars(amount: float | None) -> str | None:
    return None if amount is None else money.as_usd(Decimal(str(amount)))


def backfill_plan(plan: dict[str, Any]) -> str:
    cost = _dollars(plan["estimated_cost_usd"] or None)
    slots = f"{plan['slots']:,} slot{'' if plan['slots'] == 1 else 's'}"
    return f"{'Would run' if plan['dry_run'] else 'Running'} {slots}{f', for about {cost}' if cost else ''}."


def backfill_page(schedule: Schedule, progress: dict[str, Any]) -> str:
    zone = zone_of(schedule.job)
    return details(
        {
            "status": progress["status"],
            **{name.replace("_", " "): when(progress[name], zone) for name in ("from", "to", "next_slot")},
            "done": f"{progress['done']:,} of {progress['slots']:,}",
            "failed": progress["failed"] or None,
            "failed slots": "\n".join(str(when(slot, zone)) for slot in progress["failed_slots"]),
        }
    )


def history_table(schedule: Schedule, history: Sequence[Run | Task]) -> str:
    """Runs, and between them the records of skipped slots."""
    zone = zone_of(schedule.job)
    runs = iter(show_runs(item for item in history if isinstance(item, Run)))
    lines = (
        run_cells(next(runs), zone) if isinstance(item, Run) else skip_cells(item, zone) for item in history
    )
    return table(RUN_HEADINGS, lines)
