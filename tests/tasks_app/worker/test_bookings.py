"""In which order, and how many at once, a worker starts the slots that it holds."""

import asyncio
import time

import pytest
from django.db import OperationalError

from tasks_app.execution import database
from tasks_app.worker import bookings
from tasks_app.worker.lane import Lane


class Booking:
    """Due now. Its slots stand for their own runs."""

    def __init__(self, slots, closes_in=60):
        self.slots, self.given_back = list(slots), []
        self.opens = time.monotonic()
        self.closes = self.opens + closes_in

    def claim(self, slots, lease):
        return slots, []

    def give_back(self, slots):
        self.given_back += slots


class Worker:
    def __init__(self):
        self.lane, self.started, self.database = Lane("http", 10), [], database.Database(1)
        self.tasks = []
        self.bookings = bookings.Bookings(self.lane, self.database, lambda: None, self.perform, self.spawn)

    async def perform(self, work):
        self.started.append(work)

    def spawn(self, coroutine):
        self.tasks.append(task := asyncio.create_task(coroutine))
        return task

    def is_idle(self):
        return all(task.done() for task in self.tasks)

    async def hold(self, booking):
        self.bookings.held.receive(len(booking.slots))
        await self.bookings.hold(len(booking.slots), lambda: booking)

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.005)


def run(scenario):
    worker = Worker()
    try:
        asyncio.run(scenario(worker))
    finally:
        worker.database.close()


def test_a_herd_leaves_room_for_queued_runs_and_a_lone_slot_passes_it():
    async def scenario(worker):
        await worker.hold(Booking(range(30)))
        await worker.until(lambda: worker.started)
        assert (worker.started, worker.lane.room) == (list(range(9)), 1)

        await worker.hold(Booking(["lone"]))
        await worker.until(lambda: len(worker.started) == 10)
        assert worker.started[-1] == "lone"

    run(scenario)


def test_slots_that_find_no_room_are_given_back(monkeypatch):
    monkeypatch.setattr(bookings, "STUCK_SECONDS", 0.05)

    async def scenario(worker):
        await worker.hold(herd := Booking(range(30)))
        await worker.until(lambda: herd.given_back)
        assert (worker.started, herd.given_back) == (list(range(9)), list(range(9, 30)))
        assert worker.bookings.held.room == worker.bookings.held.capacity

    run(scenario)


def test_a_booking_that_has_closed_is_left_to_beat():
    async def scenario(worker):
        await worker.hold(Booking(range(3), closes_in=0))
        await worker.until(worker.is_idle)
        assert (worker.started, worker.bookings.held.room) == ([], worker.bookings.held.capacity)

    run(scenario)


def test_a_claim_that_fails_frees_its_places_and_gives_its_slots_back():
    async def scenario(worker):
        booking = Booking(range(3))
        booking.claim = lambda slots, lease: 1 / 0
        await worker.hold(booking)
        await worker.until(worker.is_idle)
        assert (booking.given_back, worker.lane.room) == ([0, 1, 2], 10)

    run(scenario)


@pytest.mark.parametrize("stalled", ["load", "claim"])
def test_a_worker_takes_no_bookings_or_runs_until_the_database_answers_again(monkeypatch, stalled):
    monkeypatch.setattr(database, "STALLED_SECONDS", 0.01)
    booking, outages = Booking(["slot"]), [stalled]

    def answer(step, value):
        if step in outages:
            raise OperationalError("server closed the connection unexpectedly")
        return value

    async def scenario(worker):
        lanes = worker.lane, worker.bookings.held
        booking.claim = lambda slots, lease: answer("claim", (slots, []))
        worker.bookings.held.receive(1)
        worker.spawn(worker.bookings.hold(1, lambda: answer("load", booking)))
        await worker.until(lambda: not any(lane.wait_for_room(0) for lane in lanes))

        outages.clear()
        await worker.until(worker.is_idle)
        assert (worker.started, [lane.wait_for_room(0) for lane in lanes]) == (["slot"], [True, True])

    run(scenario)


def test_a_shutdown_ends_the_attempts_to_load_a_booking():
    def load():
        raise OperationalError("server closed the connection unexpectedly")

    async def scenario(worker):
        worker.bookings.held.receive(1)
        worker.spawn(worker.bookings.hold(1, load))
        worker.bookings.give_all_back()
        await worker.until(worker.is_idle)
        assert worker.bookings.held.room == worker.bookings.held.capacity

    run(scenario)
