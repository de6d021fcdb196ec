"""Each beat and worker keeps a row alive. A worker's row is the lease on its runs."""

import os
import socket
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from horus.core import clock
from horus.core.ids import new_id
from tasks_app.models import Process, Role

RENEW_SECONDS = 5
# A process that is silent for this long counts as down, well before its lease lapses.
SILENCE = timedelta(seconds=20)
# The duty of a beat that claims slots, as opposed to one that only dispatches.
FIRING = "firing"


def register(role: Role, duties: Iterable[str]) -> UUID:
    now = clock.now()
    return Process.objects.create(
        id=new_id(now),
        role=role,
        host=socket.gethostname(),
        pid=os.getpid(),
        duties=list(duties),
        started_at=now,
        seen_at=now,
        expires_at=_expiry(now),
    ).pk


def renew(process: UUID) -> bool:
    """False once the lease has lapsed. It never comes back, because its runs may have been given away."""
    now = clock.now()
    return bool(
        Process.objects.filter(pk=process, expires_at__gt=now).update(seen_at=now, expires_at=_expiry(now))
    )


def pull_back(now: datetime, future: datetime) -> None:
    """A process that died while the clock was ahead would hold its lease until that time."""
    Process.objects.filter(seen_at__gt=future).update(seen_at=now, expires_at=_expiry(now))


def retire(process: UUID) -> None:
    Process.objects.filter(pk=process).delete()


def alive(role: Role, now: datetime) -> QuerySet[Process]:
    return Process.objects.filter(role=role, seen_at__gt=now - SILENCE)


def _expiry(now: datetime) -> datetime:
    return now + timedelta(seconds=settings.SCHEDULE_CLAIM_SECONDS)
