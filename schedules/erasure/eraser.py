"""Takes turns among the unfinished erasures, so that a large one holds up no small one."""

import logging
import time
from collections.abc import Iterator
from uuid import UUID

from horus.accounts.models import Erasure
from horus.core.db.outages import is_outage
from schedules.erasure.removal import batches

logger = logging.getLogger(__name__)

AT_ONCE = 100


class Eraser:
    """It remembers only where to look next. Any number may work at once, and a new one finds what is left."""

    def __init__(self) -> None:
        self._in_turn: dict[UUID, Iterator[None]] = {}

    def look(self) -> None:
        """Take on those that have begun since the last look, and any that failed."""
        for erasure in Erasure.objects.filter(finished_at=None).order_by("pk")[:AT_ONCE]:
            if erasure.pk not in self._in_turn:
                self._in_turn[erasure.pk] = batches(erasure)

    def do_batch(self) -> bool:
        """Returns whether there may be more."""
        if not self._in_turn:
            return False
        turn = self._in_turn.pop(id := next(iter(self._in_turn)))
        try:
            next(turn)
            self._in_turn[id] = turn
        except StopIteration:
            self.look()
        except Exception as error:
            if is_outage(error):
                raise
            logger.exception("Erasure %s failed, and will be tried again.", id)
        return bool(self._in_turn)


def finish(erasure: Erasure) -> None:
    """Do all of it now, for a caller who cannot count on a beat."""
    began = time.monotonic()
    for _ in batches(erasure):
        # SQLite has one writer, and a server may be waiting to be it.
        time.sleep(time.monotonic() - began)
        began = time.monotonic()
    erasure.refresh_from_db()
