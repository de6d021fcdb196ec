"""Beat's upkeep, on a thread of its own so that it never delays a slot."""

import logging
import threading
import time
from datetime import datetime

from django.db import connection

from horus.core import clock
from horus.core.db.outages import log_failure
from schedules import audit, reactivation
from schedules.beat import claiming, clock_recovery, retention
from schedules.beat.clock_jumps import FIRING_DOUBT_SECONDS, PRUNING_DOUBT_SECONDS, ClockWatch
from schedules.erasure.eraser import Eraser
from schedules.inbox import hooks
from tasks_app import pruning
from tasks_app.leases import expiry, heartbeats, liveness
from tasks_app.lifecycle import staging
from tasks_app.models import Run, RunStatus
from tasks_app.spending import ledger

logger = logging.getLogger(__name__)

# Pruning gives way to due work, and to the end of a herd, but not for ever.
LONGEST_DEFERRAL_SECONDS = 60
HERD = 1000
# Finding the one-offs with many attempts reads every queued run, so it is done seldom.
ATTEMPTS_INTERVAL_SECONDS = 60
LEFT_FOR_PRUNING_SECONDS = 0.5
# While work is due, an erasure rests this many times as long as it works.
BUSY_REST = 4


class Upkeep(threading.Thread):
    def __init__(self, watch: ClockWatch) -> None:
        super().__init__(name="horus-upkeep", daemon=True)
        self._watch = watch
        self._stopping = threading.Event()
        self._pruned_at = time.monotonic()
        self._prune_attempts_at = 0.0
        self._eraser = Eraser()

    def run(self) -> None:
        while not self._stopping.is_set():
            next_round = time.monotonic() + heartbeats.RENEW_SECONDS
            try:
                self.do_round(until=next_round)
            except Exception as error:
                log_failure(logger, "Upkeep failed", error)
                connection.close()
            self._stopping.wait(next_round - time.monotonic())
        connection.close()

    def do_round(self, until: float) -> None:
        if self._watch.trusts(now := clock.now(), FIRING_DOUBT_SECONDS):
            clock_recovery.recover(now)
            expiry.interrupt_lost_runs()
            reactivation.resume_rest(until)
        ledger.write_off_abandoned()
        if self._watch.trusts(now := clock.now(), PRUNING_DOUBT_SECONDS):
            pruning.expire_questions(now)
        self._erase(until - LEFT_FOR_PRUNING_SECONDS)
        self._prune(until)

    def _erase(self, until: float) -> None:
        """It never waits for a quiet moment, but rests after each batch, so that claiming has the process."""
        self._eraser.look()
        began = time.monotonic()
        while self._eraser.do_batch() and (now := time.monotonic()) < until:
            if self._stopping.wait(min((now - began) * (BUSY_REST if _is_busy() else 1), until - now)):
                return
            began = time.monotonic()

    def _prune(self, until: float) -> None:
        while time.monotonic() < until and not self._stopping.is_set():
            if time.monotonic() < self._pruned_at + LONGEST_DEFERRAL_SECONDS and _is_busy():
                self._stopping.wait(0.5)
            elif not self._prune_batch(clock.now()):
                self._pruned_at = time.monotonic()
                return

    def _prune_batch(self, now: datetime) -> bool:
        """Returns whether there may be more."""
        if not self._watch.trusts(now, PRUNING_DOUBT_SECONDS):
            return False
        by_age = (pruning.prune_one_offs, pruning.prune_reservations, pruning.prune_sessions, audit.prune)
        more = [retention.prune(), *(prune(now) for prune in by_age)]
        more += [pruning.prune_chats(now), pruning.prune_sent_events(now), hooks.prune_receipts(now)]
        if time.monotonic() >= self._prune_attempts_at:
            if pruning.prune_attempts():
                return True
            self._prune_attempts_at = time.monotonic() + ATTEMPTS_INTERVAL_SECONDS
        return any(more)

    def stop(self) -> None:
        self._stopping.set()
        self.join(timeout=5)


def _is_busy() -> bool:
    now = clock.now()
    overdue = any(moment <= now for moment in claiming.wake_times().values())
    backlog = staging.backlog()
    if (overdue and not liveness.firing_is_disabled()) or backlog.ready_kinds or backlog.first_sent_at:
        return True
    return Run.objects.filter(status=RunStatus.RUNNING)[HERD:].exists()
