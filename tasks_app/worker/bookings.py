"""Holds the slots that beat has booked with this worker, and starts them when they fall due."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Protocol
from uuid import UUID

from horus.core.db.outages import is_outage, log_failure
from tasks_app.execution.database import Database, StallWatch
from tasks_app.lifecycle.work import Work
from tasks_app.worker.lane import Lane

logger = logging.getLogger(__name__)

BOOKING_QUEUE = "booking"
MOST_HELD = 5000
HELD_FOR_EACH_PLACE = 5
# This share of the places is left to queued runs, so that a booked herd does not hold them up.
SPARED = 0.1
# A booking of this few is no herd: it goes first, and may use those places.
FEW = 10
ROOM_SECONDS = 0.005
# Due slots that have had no room for this long are given back, since another worker may have some.
STUCK_SECONDS = 3


class Booking(Protocol):
    """Slots that fall due together. Nothing is stored of one until it is claimed."""

    slots: list[Any]
    # By `time.monotonic`. Once it has closed, beat claims whatever is left.
    opens: float
    closes: float

    def claim(self, slots: Sequence[Any], lease: UUID) -> tuple[list[Work], list[Any]]:
        """Start the runs of those that are still as they were booked. The others are returned too."""

    def give_back(self, slots: Sequence[Any]) -> None:
        """Have beat decide on them without waiting for the booking to close."""


class Bookings:
    def __init__(
        self,
        lane: Lane,
        database: Database,
        lease: Callable[[], UUID],
        perform: Callable[[Work], Coroutine[Any, Any, None]],
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        """A shutdown must wait for what is spawned: a claimed run that nobody executes costs an attempt."""
        self.held = Lane(BOOKING_QUEUE, min(HELD_FOR_EACH_PLACE * lane.capacity, MOST_HELD))
        self._load_watch, self._claim_watch = StallWatch(), StallWatch()
        lane.watches += (self._load_watch, self._claim_watch)
        # Whatever stalls, the worker leaves both queues to the others.
        self.held.watches = lane.watches
        self._lane = lane
        self._database = database
        self._lease = lease
        self._perform = perform
        self._spawn = spawn
        self._bookings: list[Booking] = []
        self._changed = asyncio.Event()
        self._starter: asyncio.Task[None] | None = None
        # Loading and giving back each take one of the database's threads at most.
        self._loading, self._returning = asyncio.Lock(), asyncio.Lock()
        self._is_closing = False

    async def hold(self, size: int, load: Callable[[], Booking]) -> None:
        try:
            async with self._loading:
                with self._load_watch:
                    booking = await self._database.call(self._load, load)
            if booking and booking.slots:
                self.held.receive(len(booking.slots))
                self._bookings.append(booking)
                self._changed.set()
                self._starter = self._starter or self._spawn(self._start_all())
        except Exception as error:
            log_failure(logger, "Booked slots could not be loaded", error)
        finally:
            self.held.release(size)

    def _load(self, load: Callable[[], Booking]) -> Booking | None:
        try:
            return load()
        except Exception as error:
            # A shutdown need not sit out an outage for slots that beat will claim anyway.
            if self._is_closing and is_outage(error):
                return None
            raise

    def give_all_back(self) -> None:
        self._is_closing = True
        self._changed.set()

    async def _start_all(self) -> None:
        started_at = 0.0
        while self._bookings:
            now = time.monotonic()
            due = (booking for booking in self._bookings if booking.opens <= now or self._is_closing)
            booking = min(due, key=lambda booking: (len(booking.slots) > FEW, booking.closes), default=None)
            if booking is None:
                await self._sleep(min(booking.opens for booking in self._bookings) - now)
            elif booking.closes <= now:
                self._take(booking)
            elif self._is_closing:
                self._give_back(booking, self._take(booking))
            elif (room := self._room_for(booking)) > 0:
                await self._start(booking, self._take(booking, room))
                started_at = time.monotonic()
            elif now > max(started_at, booking.opens) + STUCK_SECONDS:
                self._give_back(booking, self._take(booking))
            else:
                await self._sleep(ROOM_SECONDS)
        self._starter = None

    def _room_for(self, booking: Booking) -> int:
        return self._lane.room - (int(self._lane.capacity * SPARED) if len(booking.slots) > FEW else 0)

    async def _sleep(self, seconds: float) -> None:
        self._changed.clear()
        timer = asyncio.get_running_loop().call_later(seconds, self._changed.set)
        await self._changed.wait()
        timer.cancel()

    def _take(self, booking: Booking, most: int = MOST_HELD) -> list[Any]:
        slots, booking.slots = booking.slots[:most], booking.slots[most:]
        if not booking.slots:
            self._bookings.remove(booking)
        self.held.release(len(slots))
        return slots

    async def _start(self, booking: Booking, slots: list[Any]) -> None:
        self._lane.receive(len(slots))
        for _ in slots:
            await self._lane.places.acquire()
        try:
            with self._claim_watch:
                works, others = await self._database.call(booking.claim, slots, self._lease())
        except Exception as error:
            log_failure(logger, "Booked slots could not be started", error)
            works, others = [], slots
        for _ in others:
            self._lane.leave()
        for work in works:
            self._spawn(self._perform(work))
        self._give_back(booking, others)

    def _give_back(self, booking: Booking, slots: list[Any]) -> None:
        """Apart from the starts, since it waits for whoever has locked them."""

        async def give_back() -> None:
            try:
                async with self._returning:
                    await self._database.once(booking.give_back, slots)
            except Exception as error:
                log_failure(logger, "Booked slots could not be given back", error)

        if slots:
            self._spawn(give_back())
