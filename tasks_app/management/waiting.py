"""Whether a server is there to do what a command orders, and waiting until it has."""

import time

from django.core.management import CommandError

from horus.core import clock
from tasks_app.leases import heartbeats, liveness
from tasks_app.models import Role, Run, RunStatus

POLL_SECONDS = 0.1


def why_nothing_runs(kind: str) -> str | None:
    """A beat that fires nothing still hands runs to workers."""
    now = clock.now()
    has_beat, kinds = heartbeats.alive(Role.BEAT, now).exists(), liveness.served_kinds(now)
    if not has_beat:
        return "No beat is alive." if kinds else "No server is running (start one with: horus serve)."
    return None if kind in kinds else f"No worker for the queue {kind} is alive."


def why_nothing_fires(kind: str) -> str | None:
    if reason := why_nothing_runs(kind):
        return reason
    fires = any(heartbeats.FIRING in beat.duties for beat in heartbeats.alive(Role.BEAT, clock.now()))
    return None if fires else liveness.why_stalled(clock.now())


def wait_for(run: Run) -> None:
    """Return once the run has ended or paused."""
    statuses = Run.objects.filter(pk=run.pk).values_list("status", flat=True)
    while (status := statuses.first()) in (RunStatus.QUEUED, RunStatus.RUNNING):
        if status == RunStatus.QUEUED:
            reason = why_nothing_runs(run.kind)
        else:
            reason = None if run.kind in liveness.served_kinds(clock.now()) else "Its worker has gone."
        if reason:
            raise CommandError(f"The task {run.task_id} is unfinished. {reason}")
        time.sleep(POLL_SECONDS)
    if status is None:
        raise CommandError("The run was deleted before its result could be read.")
