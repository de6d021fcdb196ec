"""Schedules and their histories for a person to read."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from horus.accounts.models import Account
from horus.core import money
from horus.core.cli.terminal import brief, details, table, when
from schedules.api.shapes import show_schedule
from schedules.models import Schedule
from tasks_app.api.shapes import show_runs
from tasks_app.management.display import RUN_HEADINGS, run_cells, skip_cells, zone_of
from tasks_app.models import Run, Task


def next_slot(schedule: Schedule) -> str | None:
    return when(schedule.next_fire_at, zone_of(schedule.job)) if schedule.enabled else None


def _state(schedule: Schedule) -> str:
    return "enabled" if schedule.enabled else "suspended" if schedule.suspended_reason else "disabled"


def schedule_table(schedules: Iterable[Schedule], shapes: Iterable[dict[str, Any]]) -> str:
    def cells(schedule: Schedule, shape: dict[str, Any]) -> tuple[Any, ...]:
        target = f"{shape['kind']} {brief(shape['agent'] or shape['handler_url'] or shape['task'], 60)}"
        times = next_slot(schedule), when(schedule.last_run_at, zone_of(schedule.job))
        return shape["name"], shape["owner"], _state(schedule), schedule.cron, *times, target

    headings = ("name", "owner", "state", "cron", "next run", "last run", "target")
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
            "cron": f"{schedule.cron} ({schedule.cron_description})",
            "warning": "\n".join(shape["warnings"]),
            "timezone": schedule.timezone,
            "starts": when(schedule.starts_at, zone),
            "ends": when(schedule.ends_at, zone),
            "jitter": f"{schedule.offset_secs} s of {schedule.jitter_secs} s"
            if schedule.jitter_secs
            else None,
            "upcoming": "\n".join(str(when(slot, zone)) for slot in shape["upcoming"]),
            "agent": shape["agent"],
            "prompt": shape["prompt"],
            "gate": shape["gate"],
            "remember": shape["remember"] or None,
            "output schema": shape["output_schema"],
            "url": shape["handler_url"],
            "method": shape["method"],
            "headers": "\n".join(f"{name}: {value}" for name, value in (shape["headers"] or {}).items()),
            "body": shape["body"],
            "task": shape["task"],
            "payload": shape["payload"],
            "catch-up": schedule.catch_up_policy,
            "overlap": schedule.overlap,
            "timeout": f"{shape['timeout_secs']} s",
            "max attempts": shape["max_attempts"] or "unlimited",
            "retry delay": f"{shape['retry_delay_secs']} s",
            "deliver to": "\n".join(shape["deliver_to"]),
            "alert to": "\n".join(shape["alert_to"]),
            "max cost": _dollars(shape["max_cost_usd"]),
            "daily budget": _dollars(shape["daily_budget_usd"]),
            "monthly budget": _dollars(shape["monthly_budget_usd"]),
            "spent this month": _dollars(shape["month_cost_usd"]) if shape["agent"] else None,
            "last run": when(schedule.last_run_at, zone),
            "last success": when(schedule.last_success_at, zone),
            "last trace": schedule.last_trace_id,
        }
    )


def _dollars(amount: float | None) -> str | None:
    return None if amount is None else money.spelt(Decimal(str(amount)))


def history_table(schedule: Schedule, history: Sequence[Run | Task]) -> str:
    """Runs, and between them the records of skipped slots."""
    zone = zone_of(schedule.job)
    runs = iter(show_runs(item for item in history if isinstance(item, Run)))
    lines = (
        run_cells(next(runs), zone) if isinstance(item, Run) else skip_cells(item, zone) for item in history
    )
    return table(RUN_HEADINGS, lines)
