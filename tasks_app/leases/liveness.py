"""Whether work is being done, judged from the heartbeats."""

from datetime import datetime

from django.conf import settings

from tasks_app.leases import heartbeats
from tasks_app.models import Kind, Role, Run, Stage


def firing_is_disabled() -> bool:
    return bool(settings.HORUS_OS_DISABLE_SCHEDULER or not settings.SCHEDULE_TICK_SECONDS)


def served_kinds(now: datetime) -> set[str]:
    return {kind for worker in heartbeats.alive(Role.WORKER, now) for kind in worker.duties}


def why_stalled(now: datetime) -> str | None:
    beats = list(heartbeats.alive(Role.BEAT, now))
    if not beats:
        return "No beat is alive."
    if not any(heartbeats.FIRING in beat.duties for beat in beats):
        return "No beat that fires schedules is alive."
    for kind in sorted(set(Kind.values) - served_kinds(now)):
        if any(Run.objects.filter(stage=stage, kind=kind).exists() for stage in (Stage.READY, Stage.SENT)):
            return f"Runs are queued, and no worker for the queue {kind} is alive."
    return None
