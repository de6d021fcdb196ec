"""Interrupts the runs whose lease has lapsed. Any number of processes may do so at once."""

import logging
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from horus.core import clock
from tasks_app import lifecycle
from tasks_app.lifecycle.work import Ending, Result
from tasks_app.models import Process, Run, RunStatus

logger = logging.getLogger(__name__)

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
    lifecycle.end_all(Run.objects.filter(overdue | unleased, status=RunStatus.RUNNING), _interrupt)


def _interrupt(runs: QuerySet[Run]) -> None:
    ended = lifecycle.finish([Ending(*row, _LOST) for row in runs.values_list("pk", "job", "lease")])
    logger.warning("Resumed or interrupted %d runs whose worker stopped answering.", len(ended))
