"""A schedule's settings, as its page lists them. Queries and the values of headers are masked."""

from typing import Any

from django.db.models import Model
from django.utils.html import format_html_join

from horus.core import clock
from horus.core.outbound.rules import mask
from horus_server.console import formats
from schedules.models import Schedule
from schedules.triggers.clock.cron import warnings_about
from tasks_app.management.display import zone_of
from tasks_app.metadata import as_lines
from tasks_app.models import Job, Report
from tasks_app.targets.registry import TARGETS


def state(schedule: Schedule) -> str:
    if not schedule.enabled:
        return "suspended" if schedule.suspended_reason else "paused"
    return "active" if schedule.next_fire_at else "ended"


def facts(schedule: Schedule) -> dict[str, Any]:
    job, zone = schedule.job, zone_of(schedule.job)
    upcoming = ((formats.exact(slot, zone),) for slot in schedule.upcoming(clock.now()))
    attempts = formats.counted(job.max_attempts, "attempt") if job.max_attempts else "Unlimited attempts"
    return {
        "State": formats.badge(state(schedule)),
        "When": formats.stacked(schedule.cron_description, f"{schedule.cron} · {schedule.timezone}"),
        "Warning": "\n".join(warnings_about(schedule.cron)),
        "Next fires": format_html_join("\n", "{}", upcoming),
        "Last success": formats.dated(schedule.last_success_at, zone),
        "Owner": formats.link(job.owner),
        **_target(job),
        "Delivers to": "\n".join(map(mask, job.deliver_to or ())),
        "Alerts": "\n".join(map(mask, schedule.alert_to or ())),
        "Starts": formats.dated(schedule.starts_at, zone),
        "Ends": formats.dated(schedule.ends_at, zone),
        "Jitter": f"Up to {schedule.jitter_secs:,} s" if schedule.jitter_secs else None,
        "Catch-up": schedule.get_catch_up_policy_display(),
        "Overlap": schedule.get_overlap_display(),
        "Patience": formats.stacked(
            f"{attempts} of up to {job.timeout_secs:,} s",
            job.max_attempts != 1 and f"{job.retry_delay_secs:,} s apart",
        ),
        "Metadata": as_lines(job.metadata),
        "Applied from": schedule.applied_from,
    }


def _target(job: Job) -> dict[str, Any]:
    shown = TARGETS[job.kind].summary(job) | {"Gate": job.gate}
    if job.remember:
        reports = formats.counted(job.remember, "report")
        shown["Remembers"] = formats.anchor(formats.address(Report, job=job.pk), reports)
    return {label: formats.link(fact) if isinstance(fact, Model) else fact for label, fact in shown.items()}
