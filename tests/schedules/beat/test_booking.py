"""Callbacks' slots that are booked with a worker ahead. Each test begins two seconds before the slot."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from functools import partial

import pytest
from django.db import transaction

from horus.accounts.models import Account
from horus.core import clock
from schedules.beat import booking, claiming
from schedules.booked_slots import BookedSlots
from schedules.erasure.operations import erase_account
from schedules.models import Schedule
from tasks_app import lifecycle
from tasks_app.leases import heartbeats
from tasks_app.models import Kind, Role, Task
from tasks_app.worker import runner
from tests.support import engine
from tests.support.engine import at
from tests.support.plans import Plan
from tests.support.racing import at_once, needs_row_locks
from tests.support.waiting import wait_for

URL = "https://shop.example/cron"
DUE = at("2026-06-01T12:01")


class Broker:
    def __init__(self):
        self.messages = []

    def book(self, *message):
        self.messages.append(message)

    def are_bookings_waiting(self):
        return False


def book(booker=None):
    """Returns the messages that beat would send now."""
    booker = booker or booking.Booker(Broker())
    booker._search_at = 0
    while booker.book(clock.now(), min(claiming.wake_times().values())):
        pass
    return booker._dispatcher.messages


def hold():
    (message,) = book()
    return BookedSlots(*message)


@pytest.fixture
def lease(time):
    time.set("2026-06-01T12:00:58")
    return heartbeats.register(Role.WORKER, Kind.values)


@pytest.fixture
def plan(lease, shop):
    return Plan(shop, handler_url=URL)


def test_a_booking_shows_nowhere_and_its_claim_stores_what_beat_and_a_start_would(time, lease, plan, api):
    shown = api(plan.owner).get(f"/schedules/{plan.id}").json()
    held = hold()
    assert api(plan.owner).get(f"/schedules/{plan.id}").json() == shown
    assert not Task.objects.exists()
    unbooked = Plan(plan.owner, handler_url=URL)

    time.now = DUE
    engine.tick()
    assert plan.history == []
    (work,), others = held.claim(held.slots, lease)
    engine.start(lease)

    def stored(plan):
        own = {"id", "job_id", "task_id", "trace_id", "partition"}
        rows = (
            plan.tasks.values().get(),
            plan.runs.values().get(),
            *Schedule.objects.filter(pk=plan.id).values(),
        )
        return [{name: row[name] for name in row.keys() - own} for row in rows]

    assert (stored(plan), others) == (stored(unbooked), [])
    assert plan.tasks.get().trace_id == work.run_id == plan.runs.get().pk


def test_a_slot_is_never_claimed_early(time, lease, plan):
    held = hold()
    time.now = DUE - timedelta(microseconds=1)
    assert held.claim(held.slots, lease) == ([], held.slots)
    assert plan.history == []


def test_beat_claims_a_slot_that_its_worker_did_not_and_the_worker_then_cannot(time, lease, plan):
    held = hold()
    time.now = DUE + booking.TIME_TO_START
    engine.work()
    assert held.claim(held.slots, lease) == ([], held.slots)
    assert (plan.history, plan.statuses) == (["12:01 completed"], ["succeeded"])


def test_a_worker_that_was_frozen_leaves_its_slot_to_the_catch_up_policy(time, lease, plan):
    held = hold()
    time.now = DUE + timedelta(seconds=1)
    assert held.claim(held.slots, lease) == ([], held.slots)


@pytest.mark.parametrize(
    ("change", "history"),
    [
        (lambda plan: plan.edit(enabled=False), []),
        (lambda plan: plan.edit(cron="30 * * * *"), []),
        (lambda plan: plan.edit(handler_url=f"{URL}/new"), ["12:01 pending"]),
        (Plan.delete, []),
        (Plan.run_now, ["manual pending", "12:01-12:01 1 overlap"]),
        (lambda plan: erase_account(plan.owner, {}), []),
    ],
    ids=["pause", "retime", "edit", "delete", "run now", "erase"],
)
def test_a_change_after_the_booking_leaves_the_slot_to_beat_on_time(time, lease, plan, change, history):
    untouched = Plan(Account.objects.get(pk=plan.owner.pk), handler_url=URL)
    held = hold()
    change(plan)

    time.now = DUE
    works, others = held.claim(held.slots, lease)
    held.give_back(others)
    time.advance(microseconds=1)
    engine.tick()

    is_erased = Account.objects.get(pk=plan.owner.pk).erasure_id
    assert [work.job.id for work in works] == ([] if is_erased else [untouched.id])
    assert plan.history == history


def test_after_an_edit_only_the_newer_of_two_bookings_starts(time, lease, plan):
    stale = hold()
    plan.edit(handler_url=f"{URL}/new")
    fresh = hold()
    time.now = DUE
    works = [work for held in (stale, fresh) for work in held.claim(held.slots, lease)[0]]
    assert [work.job.handler_url for work in works] == [f"{URL}/new"]


def test_the_owners_rights_are_read_when_the_slot_is_claimed(time, lease, plan):
    held = hold()
    Account.objects.filter(pk=plan.owner.pk).update(is_active=False)
    time.now = DUE
    (work,), _ = held.claim(held.slots, lease)
    assert work.job.owner.why_inactive


def test_a_claim_whose_answer_was_lost_gives_the_same_run_again(time, lease, plan):
    held = hold()
    time.now = DUE
    (first,), _ = held.claim(held.slots, lease)
    time.advance(seconds=5)
    (again,), others = held.claim(held.slots, lease)
    assert (again.run_id, again.attempt, others, plan.statuses) == (first.run_id, 1, [], ["running"])


def test_a_worker_without_its_lease_starts_nothing(time, lease, plan):
    held = hold()
    heartbeats.retire(lease)
    time.now = DUE
    assert held.claim(held.slots, lease) == ([], held.slots)
    assert (plan.history, plan.row.next_run_at) == ([], DUE)


def test_a_slot_that_has_its_task_does_not_fire_again_after_the_clock_was_set_back(time, lease, plan):
    time.now = DUE
    engine.work()
    time.set("2026-06-01T12:00:58")
    Schedule.objects.update(next_run_at=DUE, wake_at=DUE)
    held = hold()
    time.now = DUE
    assert held.claim(held.slots, lease) == ([], held.slots)
    assert plan.statuses == ["succeeded"]


@needs_row_locks
def test_a_job_that_is_locked_holds_up_no_other_of_its_booking(transactional_db, time, lease, plan):
    free = Plan(plan.owner, handler_url=URL)
    held = hold()
    time.now = DUE
    with transaction.atomic():
        lifecycle.lock_jobs([plan.id])
        at_once([partial(held.claim, held.slots, lease)])
    assert (plan.history, free.history) == ([], ["12:01 running"])


@needs_row_locks
def test_loading_waits_for_no_lock_on_a_job_that_it_cannot_hold(transactional_db, lease, plan):
    plan.edit(body="x" * 10_000)
    free, (message,), held = Plan(plan.owner, handler_url=URL), book(), []
    with transaction.atomic():
        lifecycle.lock_jobs([plan.id])
        at_once([lambda: held.extend(BookedSlots(*message).slots)])
    assert [slot.job.id for slot in held] == [free.id]


def test_only_plain_callbacks_that_are_nearly_due_are_booked(lease, plan, operator):
    Plan(operator)
    Plan(operator, handler_url=URL, gate="echo")
    Plan(operator, handler_url=URL, cron="10 * * * * *")
    Plan(operator, handler_url=URL, enabled=False, paused_until=DUE)
    assert [job_ids for job_ids, _, _ in book()] == [[plan.id]]
    assert book() == []


def test_a_job_too_large_to_hold_is_given_back_at_once_and_not_booked_again(time, lease, plan):
    plan.edit(body="x" * 10_000)
    assert (hold().slots, book()) == ([], [])
    time.now = DUE + timedelta(microseconds=1)
    engine.tick()
    assert plan.history == ["12:01 pending"]


@pytest.mark.parametrize(("seconds_to_start", "is_booked"), [(0.25, True), (0.9, False)])
def test_a_lost_booking_costs_no_slot_however_soon_the_next_comes(
    time, lease, plan, monkeypatch, seconds_to_start, is_booked
):
    monkeypatch.setattr(booking, "TIME_TO_START", timedelta(seconds=seconds_to_start))
    plan.edit(cron="0,1 * * * * *")
    assert (bool(book()), book()) == (is_booked, [])

    time.now = DUE + timedelta(seconds=0.25 if is_booked else 0.001)
    engine.tick()
    assert plan.history == ["12:01 pending"]


def test_a_lone_owner_is_in_a_herds_first_booking_and_later_ones_get_longer(
    lease, shop, operator, monkeypatch
):
    monkeypatch.setattr(booking, "SIZE", 3)
    herd = [Plan(shop, handler_url=URL).id for _ in range(6)]
    lone = Plan(operator, handler_url=URL).id

    job_ids, _, untils = zip(*book(), strict=True)

    assert lone in job_ids[0]
    assert sorted(id for ids in job_ids for id in ids) == [*herd, lone]
    assert DUE < untils[0] < untils[1] < untils[2]


def test_no_more_of_a_herd_is_booked_than_the_workers_hold(lease, shop, monkeypatch):
    monkeypatch.setattr(booking, "SIZE", 2)
    monkeypatch.setattr(booking, "MOST_HELD", 4)
    for _ in range(7):
        Plan(shop, handler_url=URL)
    booker = booking.Booker(Broker())
    book(booker)
    assert [len(job_ids) for job_ids, _, _ in book(booker)] == [2, 2]


def test_a_worker_counts_for_a_herd_as_soon_as_it_has_started_if_it_takes_callbacks(lease, shop, monkeypatch):
    monkeypatch.setattr(booking, "MOST_HELD", 2)
    for _ in range(7):
        Plan(shop, handler_url=URL)
    heartbeats.retire(lease)
    heartbeats.register(Role.WORKER, [Kind.AGENT])
    booker = booking.Booker(Broker())
    assert book(booker) == []

    for _ in range(2):
        heartbeats.register(Role.WORKER, [Kind.HTTP])
    assert [len(job_ids) for job_ids, _, _ in book(booker)] == [4]


def test_a_booking_that_arrives_after_it_has_closed_holds_and_changes_nothing(time, lease, plan):
    ((job_ids, due_at, until),) = book()
    time.now = until
    assert (BookedSlots(job_ids, due_at, until).slots, plan.row.wake_at) == ([], until)


def hand_to(worker, job_ids, due_at, until):
    worker.runner.bookings.held.receive(len(job_ids))
    worker.runner.book(len(job_ids), partial(BookedSlots, job_ids, due_at, until))


def test_a_worker_sends_a_booked_slot_with_no_message_for_its_run(worker, time, lease, operator, receiver):
    plan = Plan(operator, handler_url=receiver.url())
    (message,) = book()
    time.now = DUE
    hand_to(worker, *message[:2], DUE + timedelta(seconds=30))

    wait_for(lambda: plan.history == ["12:01 completed"])
    (sent,) = receiver.requests
    assert (sent.json["slot"], sent.json["task_id"]) == (DUE.timestamp(), str(plan.tasks.get().pk))
    assert worker.runner.bookings.held.room == worker.runner.bookings.held.capacity


def test_a_worker_that_stops_gives_back_what_it_holds(worker, time, lease, plan):
    hand_to(worker, *book()[0])
    worker.close()
    time.now = DUE + timedelta(microseconds=1)
    engine.tick()
    assert (plan.history, plan.runs.get().attempt) == (["12:01 pending"], 1)


@pytest.mark.parametrize(
    ("grace_seconds", "stalls_until", "status"),
    [(30, "_closing", "succeeded"), (0, "_out_of_time", "queued")],
)
def test_a_claim_that_is_slow_as_its_worker_stops_costs_no_attempt(
    worker, time, lease, operator, receiver, monkeypatch, grace_seconds, stalls_until, status
):
    has_begun, claim = threading.Event(), BookedSlots.claim

    def slow_claim(*arguments):
        has_begun.set()
        wait_for(lambda: getattr(worker.runner, stalls_until))
        return claim(*arguments)

    monkeypatch.setattr(BookedSlots, "claim", slow_claim)
    plan = Plan(operator, handler_url=receiver.url(), max_attempts=1)
    (message,) = book()
    time.now = DUE
    hand_to(worker, *message[:2], DUE + timedelta(seconds=30))
    wait_for(has_begun.is_set)

    worker.close(grace_seconds)

    assert plan.statuses == [status]
    with closing(engine.Worker({Kind.HTTP: 1})) as other:
        other.run_until(lambda: plan.history == ["12:01 completed"])
    assert [request.json["attempt"] for request in receiver.requests] == [1]


@pytest.mark.parametrize("stalled", ["_load", "give_back"])
def test_a_worker_stops_quietly_while_its_bookings_wait_for_the_database(
    worker, lease, plan, monkeypatch, caplog, stalled
):
    answers, (message,) = threading.Event(), book()
    monkeypatch.setattr(BookedSlots, stalled, lambda *_: answers.wait(30) and {})
    monkeypatch.setattr(runner, "WIND_DOWN_SECONDS", 0.05)
    with ThreadPoolExecutor(3) as pool:
        messages = [pool.submit(hand_to, worker, *message) for _ in range(3)]
        held = worker.runner.bookings
        is_loading = stalled == "_load"
        wait_for(lambda: len(worker.runner._tasks if is_loading else held._bookings) == 3)
        worker.close()
        waiting = [task for task in list(worker.runner._tasks) if not task.cancelling()]
        answers.set()
        assert (waiting, [each.result(30) for each in messages]) == ([], [None] * 3)
    # The abandoned call goes on, and must not outlast the test's database.
    worker.runner._database._threads.shutdown()
    assert not [record for record in caplog.records if record.exc_info]
