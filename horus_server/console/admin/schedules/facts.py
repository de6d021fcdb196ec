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

DAYS_OFF_SHOWN = 5


def timing(schedule: Schedule) -> str:
    return formats.stacked(
        schedule.triggers_description, schedule.cron and f"{schedule.cron} · {schedule.timezone}"
    )


def facts(schedule: Schedule) -> dict[str, Any]:
    job, zone = schedule.job, zone_of(schedule.job)
    upcoming = [] if job.owner.why_inactive else schedule.upcoming(clock.now())
    attempts = formats.counted(job.max_attempts, "attempt") if job.max_attempts else "Unlimited attempts"
    return {
        "When": timing(schedule),
        "Warning": "\n".join(warnings_about(schedule.cron)),
        "Next fires": format_html_join("\n", "{}", ((formats.exact(slot, zone),) for slot in upcoming)),
        "Last success": formats.dated(schedule.last_success_at, zone),
        "Owner": formats.link(job.owner),
        **_target(job),
        "Delivers to": "\n".join(map(mask, job.deliver_to or ())),
        "Alerts": "\n".join(map(mask, schedule.alert_to or ())),
        **(_slots(schedule) if schedule.cron else {}),
        "Batches": f"Inputs within {schedule.batch_secs:,} s" if schedule.batch_secs else None,
        "Patience": formats.stacked(
            f"{attempts} of up to {job.timeout_secs:,} s",
            job.max_attempts != 1 and f"{job.retry_delay_secs:,} s apart",
        ),
        "Metadata": as_lines(job.metadata),
        "Applied from": schedule.applied_from,
    }


def _slots(schedule: Schedule) -> dict[str, Any]:
    zone, days = zone_of(schedule.job), schedule.skip_dates or []
    more = [f"and {len(days) - DAYS_OFF_SHOWN:,} more"] * (len(days) > DAYS_OFF_SHOWN)
    return {
        "Starts": formats.dated(schedule.starts_at, zone),
        "Ends": formats.dated(schedule.ends_at, zone),
        "Days off": "\n".join([*days[:DAYS_OFF_SHOWN], *more]),
        "Holidays": schedule.holidays,
        "Jitter": f"Up to {schedule.jitter_secs:,} s" if schedule.jitter_secs else None,
        "Catch-up": schedule.get_catch_up_policy_display(),
        "Overlap": schedule.get_overlap_display(),
    }


def _target(job: Job) -> dict[str, Any]:
    shown = TARGETS[job.kind].summary(job) | {"Gate": job.gate}
    if job.remember:
        reports = formats.counted(job.remember, "report")
        shown["Remembers"] = formats.anchor(formats.address(Report, job=job.pk), reports)
    return {label: formats.link(fact) if isinstance(fact, Model) else fact for label, fact in shown.items()}
