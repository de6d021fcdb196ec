"""The Celery beat scheduler. Any number may run: they share the partitions, and none is the leader."""

import contextlib
import logging
import random
import time
from collections import Counter
from datetime import datetime
from typing import Any
from uuid import UUID

from celery import Celery, beat
from django.conf import settings
from django.db import connection
from redis.client import PubSub
from redis.exceptions import LockError

from horus.core import clock, redis
from horus.core.db.outages import log_failure
from horus.core.process_tuning import freeze_gc
from schedules.beat import claiming
from schedules.beat.booking import Booker
from schedules.beat.clock_jumps import FIRING_DOUBT_SECONDS, ClockWatch
from schedules.beat.upkeep import Upkeep
from schedules.inbox import chains
from tasks_app.broker.dispatch import Dispatcher
from tasks_app.leases import heartbeats, liveness
from tasks_app.models import Role
from tasks_app.targets.registry import QUEUES

logger = logging.getLogger(__name__)

LOCK_SECONDS = 5
# How soon to look again at due work that another beat, or an edit, has locked.
CONTENDED_SECONDS = 0.05
# A long sleep ends late, and leaves the caches cold. So beat wakes this early, and sleeps again.
LAST_STRETCH_SECONDS = 0.005
# An owner with this many schedules in one full batch has a herd, and others are looked for this often.
CROWD = 50
PASSING_SECONDS = 0.2


class Scheduler(beat.Scheduler):
    # Celery builds a scheduler twice and closes it twice, so nothing starts before the first tick.
    def __init__(self, app: Celery, *args: Any, **options: Any) -> None:
        super().__init__(app, *args, **{**options, "lazy": True})
        self._dispatcher = Dispatcher(
            app,
            {kind: target.batch_sizes for kind, target in QUEUES.items()},
            {kind: target.largest_batch for kind, target in QUEUES.items()},
        )
        self._booker = Booker(self._dispatcher)
        self._fires = not liveness.firing_is_disabled()
        self._process: UUID | None = None
        self._renew_at = 0.0
        self._wake_calls: PubSub | None = None
        self._heard_at = 0.0
        self._upkeep: Upkeep | None = None
        self._watch = ClockWatch()
        self._crowding: set[int] = set()
        self._passed_at = 0.0
        self._is_ticking = self._is_told_to_stop = False

    def tick(self, *args: Any, **options: Any) -> float:
        """Look at the tables, then wait here rather than in Celery, where `wake_beat` can end the wait."""
        try:
            self._is_ticking = True
            self._listen()
            self._keep_alive()
            self._wait(self.look())
        except Exception as error:
            # Any exception would end beat.
            log_failure(logger, "A tick failed", error)
            self._disconnect()
            return 1
        finally:
            self._is_ticking = False
            # The signal handler's own exit may have been replaced by the error of a query that it broke off.
            if self._is_told_to_stop:
                self._disconnect()
                raise SystemExit
        return 0

    def look(self) -> float:
        """Fire, dispatch and book. Returns the seconds until it is worth looking again."""
        now, looked_at = clock.now(), time.monotonic()
        self._watch.mark(now)
        if not self._watch.trusts(now, FIRING_DOUBT_SECONDS):
            return 1
        if self._fires:
            chains.wake_followers(now)
        wake_times = claiming.wake_times() if self._fires else {}
        due = [partition for partition, moment in wake_times.items() if moment <= now]
        random.shuffle(due)
        claimed = 0
        for partition in due:
            if owners := self._claim(partition):
                claimed += owners.total()
                self._let_others_pass(owners)
                self._dispatcher.dispatch(clock.now())
        if claimed:
            return 0
        self._crowding.clear()
        next_due_at = self._dispatcher.dispatch(now)
        longest = min(settings.SCHEDULE_TICK_SECONDS or 1, heartbeats.RENEW_SECONDS)
        waits = [_until(moment, now) for moment in (*wake_times.values(), next_due_at) if moment]
        if book_at := self._booker.book(now, min(wake_times.values(), default=None)):
            waits.append((book_at - now).total_seconds())
        return float(min([longest, *waits]) - (time.monotonic() - looked_at))

    def _let_others_pass(self, claimed: Counter[int]) -> None:
        """Slots are claimed oldest first, so without this a lone schedule would wait out a whole herd."""
        if claimed.total() == claiming.BATCH:
            self._crowding |= {owner for owner, count in claimed.items() if count >= CROWD}
        if self._crowding and time.monotonic() > self._passed_at + PASSING_SECONDS:
            claiming.fire_due_except(self._crowding)
            self._passed_at = time.monotonic()

    def _claim(self, partition: int) -> Counter[int]:
        lock = redis.client().lock(f"horus:partition:{partition}", timeout=LOCK_SECONDS)
        if not lock.acquire(blocking=False):
            return Counter()
        try:
            return claiming.fire_due(partition)
        finally:
            # A lock that has lapsed cost some time, and nothing else.
            with contextlib.suppress(LockError):
                lock.release()

    def _keep_alive(self) -> None:
        if time.monotonic() < self._renew_at:
            return
        if self._process is None or not heartbeats.renew(self._process):
            self._process = heartbeats.register(Role.BEAT, [heartbeats.FIRING] if self._fires else [])
        self._dispatcher.workers = max(heartbeats.alive(Role.WORKER, clock.now()).count(), 1)
        self._renew_at = time.monotonic() + heartbeats.RENEW_SECONDS
        # Wakes every beat, this one included, which is how `_listen` knows that it still hears.
        redis.wake_beat()
        if self._upkeep is None:
            self._dispatcher.mark_broker()
            self._upkeep = Upkeep(self._watch)
            self._upkeep.start()
            freeze_gc()
            logger.info("Beat ready%s.", "" if self._fires else "; firing is disabled")

    def _listen(self) -> None:
        if self._wake_calls is not None and time.monotonic() > self._heard_at + 3 * heartbeats.RENEW_SECONDS:
            self._wake_calls.close()
            self._wake_calls = None
        if self._wake_calls is None:
            self._heard_at = time.monotonic()
            self._wake_calls = redis.client().pubsub()
            self._wake_calls.subscribe(redis.WAKE_CHANNEL)

    def _wait(self, seconds: float) -> None:
        assert self._wake_calls is not None
        woken = self._wake_calls.get_message(timeout=max(seconds, 0))
        while woken:
            self._heard_at = time.monotonic()
            woken = self._wake_calls.get_message(timeout=0)

    def _disconnect(self) -> None:
        calls, self._wake_calls = self._wake_calls, None
        for close in (connection.close, self._dispatcher.disconnect, *([calls.close] if calls else [])):
            with contextlib.suppress(Exception):
                close()

    def close(self) -> None:
        if self._is_ticking:
            # Celery's signal handler calls this inside a tick, where a query would deadlock. It calls again.
            self._is_told_to_stop = True
            return
        if self._upkeep is not None:
            self._upkeep.stop()
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(Exception):
                heartbeats.retire(process)
        self._disconnect()

    @property
    def info(self) -> str:
        return "    . schedules -> the database"


def _until(moment: datetime, now: datetime) -> float:
    if (seconds := (moment - now).total_seconds()) <= 0:
        return CONTENDED_SECONDS
    return seconds - LAST_STRETCH_SECONDS if seconds > 2 * LAST_STRETCH_SECONDS else seconds
