"""Notices when the database's clock jumps. `clock_recovery` undoes what a jump ahead has left behind."""

import logging
import time
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction

from horus.core.clock import iso_seconds
from schedules.models import ClockGap, ClockMark

logger = logging.getLogger(__name__)

# A smaller step is left to pass by itself.
JUMP = timedelta(minutes=1)
# How long a jump must last before beat fires by the new time, and before it deletes by it.
FIRING_DOUBT_SECONDS = 60
PRUNING_DOUBT_SECONDS = 600
GAPS_KEPT = timedelta(days=30)


def steady_seconds() -> float:
    """A clock that nobody sets. It counts the time that the host sleeps, so waking is not a jump."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class _Doubt(NamedTuple):
    offset: float
    since: float


class ClockWatch:
    """Compares the database's clock with a steady one. Beat's two threads share it."""

    def __init__(self) -> None:
        self._trusted_offset: float | None = None
        self._doubt: _Doubt | None = None
        self._marked: datetime | None = None

    def trusts(self, now: datetime, after_seconds: float) -> bool:
        """False if the clock has jumped to this time, until that has lasted so long."""
        steady = steady_seconds()
        offset = now.timestamp() - steady
        jump = 0 if self._trusted_offset is None else offset - self._trusted_offset
        if abs(jump) > JUMP.total_seconds():
            doubt = self._doubt
            if doubt is None or abs(offset - doubt.offset) > JUMP.total_seconds():
                doubt = self._doubt = _Doubt(offset, steady)
                logger.warning("The database's clock has jumped by %+.0f s. Waiting for it to return.", jump)
            if steady - doubt.since < PRUNING_DOUBT_SECONDS:
                return steady - doubt.since >= after_seconds
        self._trusted_offset, self._doubt = offset, None
        return True

    def mark(self, now: datetime) -> None:
        """Keep the latest time seen in the database, with one write in half a minute and one at a jump."""
        if self._marked is None or abs(now - self._marked) > JUMP / 2:
            _advance_mark(now)
            self._marked = now


@transaction.atomic
def _advance_mark(now: datetime) -> None:
    mark, _ = ClockMark.objects.select_for_update().get_or_create(pk=1, defaults={"latest": now})
    if now > mark.latest + JUMP:
        ClockGap.objects.filter(until__lt=now - GAPS_KEPT).delete()
        ClockGap.objects.create(since=mark.latest, until=now)
    ClockMark.objects.filter(latest__lt=now).update(latest=now)


def gap_returned_to(now: datetime) -> ClockGap | None:
    """A time that was passed over can be the present only if the clock jumped ahead and has come back."""
    return ClockGap.objects.filter(since__lte=now, until__gt=now + JUMP, returned_at=None).first()


def describe_return(gap: ClockGap) -> str:
    return (
        f"The database's clock jumped ahead from {iso_seconds(gap.since)} to {iso_seconds(gap.until)}, and "
        "came back. Schedules were armed again from the true time. A slot that ran early will not run again."
    )


def recent_trouble(now: datetime) -> str | None:
    """What an operator should know of the clock's last day."""
    if mark := ClockMark.objects.filter(latest__gt=now + JUMP).first():
        outlook = "A beat will arm schedules again." if gap_returned_to(now) else "Schedules wait until then."
        return f"The database's clock has gone back from {iso_seconds(mark.latest)}. {outlook}"
    gap = ClockGap.objects.filter(returned_at__gt=now - timedelta(days=1)).order_by("returned_at").last()
    return describe_return(gap) if gap else None
