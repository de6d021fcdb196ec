"""Chores that keep the tables true and small. Any number of processes may do them at once."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from horus.core import clock
from tasks_app import lifecycle
from tasks_app.models import Conversation, Process, Reservation, Run, RunStatus, Task, Trigger
from tasks_app.usage import start_of_month
from tasks_app.work import Ending, Result

logger = logging.getLogger(__name__)

BATCH = 500
QUESTION_LIFE = timedelta(days=7)

_LOST = Result(RunStatus.INTERRUPTED, error="Its worker stopped answering.")


def interrupt_lost_runs() -> None:
    """End the runs whose lease has lapsed, or that are a whole lease past their deadline."""
    now = clock.now()
    # Deleting the row settles the race with a late renewal: one of the two finds nothing to change.
    lapsed = Process.objects.filter(expires_at__lte=now)
    if lapsed.exists():
        lapsed.delete()
    overdue = Q(deadline__lt=now - timedelta(seconds=settings.SCHEDULE_CLAIM_SECONDS))
    unleased = ~Exists(Process.objects.filter(pk=OuterRef("lease")))
    lost = Run.objects.filter(overdue | unleased, status=RunStatus.RUNNING).values_list("pk", "job", "lease")
    while batch := list(lost[:BATCH]):
        ended = lifecycle.finish([Ending(run, job, lease, _LOST) for run, job, lease in batch])
        logger.warning("Interrupted %d runs whose worker stopped answering.", len(ended))


def expire_questions() -> None:
    asked_by = clock.now() - QUESTION_LIFE
    stale = Run.objects.filter(status=RunStatus.PAUSED, answer__isnull=True, paused_at__lt=asked_by)
    if stale.exists():
        lifecycle.cancel(stale, f"Nobody answered within {QUESTION_LIFE.days} days.")


def prune_one_offs() -> bool:
    """Delete a batch of one-offs and deliveries that ended long ago. Returns whether there may be more."""
    cutoff = clock.now() - timedelta(days=min(settings.HORUS_TASKS_KEPT_DAYS, 36_500))
    old = Task.objects.filter(
        Q(trigger=Trigger.API) | Q(trigger=Trigger.DELIVERY), created_at__lt=cutoff, updated_at__lt=cutoff
    )
    jobs = list(old.exclude(status__in=Task.UNFINISHED).values_list("job", flat=True)[:BATCH])
    if jobs:
        with transaction.atomic():
            lifecycle.lock_jobs(jobs)
            Conversation.objects.filter(source__in=jobs, job__isnull=False).update(source=None)
            lifecycle.delete_jobs(jobs)
    return len(jobs) == BATCH


def prune_reservations() -> None:
    """Those of past months count towards no period, and a paused run, whose limit they do, lives a week."""
    old = Reservation.objects.filter(created_at__lt=start_of_month(clock.now()) - QUESTION_LIFE)
    if old.exists():
        old.delete()
