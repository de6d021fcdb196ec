import signal
import time
from collections import Counter

import psycopg
import redis

from tests.faults.steps import deliveries, one_off, statuses, wait_for_a_new_slot, wait_until_completed
from tests.support.ledger import count, rows
from tests.support.servers.receiver import HANG
from tests.support.servers.services import FAKETIME
from tests.support.skipping import require
from tests.support.waiting import wait_for


def test_a_beat_frozen_inside_its_transaction_is_replaced_and_does_no_harm(horus, receiver, redis_server):
    # No worker yet, or the slot would be booked, and the insert would be the worker's.
    (frozen,) = horus.start("beat")
    # A lock on the task table stops the beat at its insert, with the partition's lock and the row in hand.
    with psycopg.connect(horus.env["DATABASE_URL"]) as blocker:
        blocker.execute("LOCK tasks_app_task IN SHARE MODE")
        horus.api("POST", "/entries", {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url()})
        wait_for(
            lambda: count(horus, "wait_event_type = 'Lock' AND query LIKE 'INSERT%'", "pg_stat_activity")
        )
        frozen.freeze()
    assert redis.Redis.from_url(redis_server.url()).keys("horus:partition:*")
    wait_for(lambda: count(horus, "state = 'idle in transaction'", "pg_stat_activity"))

    horus.start("beat", "worker")
    receiver.wait_for(timeout=10)
    frozen.thaw()
    frozen.expect("A tick failed")
    wait_for_a_new_slot(receiver, timeout=20)

    slots = [request.json["slot"] for request in receiver.requests]
    assert slots == list(range(slots[0], slots[0] + len(slots)))
    assert frozen.stop() == 0


def test_a_beat_killed_between_commit_and_publish_loses_nothing(horus, receiver, redis_server):
    (doomed,) = horus.start("beat")
    broker = redis.Redis.from_url(redis_server.url())
    # Writes wait from here on, so the beat commits "sent" and then hangs on the publish.
    broker.client_pause(60_000, all=False)
    task = one_off(horus, receiver.url())
    wait_for(lambda: count(horus, "stage = 'sent'"))
    doomed.stop(signal.SIGKILL)
    wait_for(lambda: not any(client["cmd"] == "lpush" for client in broker.client_list()))
    broker.client_unpause()
    assert broker.llen("horus:http") == 0

    horus.start("beat", "worker")
    wait_until_completed(horus, [task], timeout=20)
    assert deliveries(receiver) == Counter([task])


def test_hosts_whose_clocks_are_five_minutes_off_fire_nothing_early_and_lapse_no_lease(horus, receiver):
    require("libfaketime", FAKETIME)
    receiver.script("/long", HANG)

    def shifted(offset):
        return {"LD_PRELOAD": str(FAKETIME), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}

    horus.start("worker", **shifted("-5m"))
    horus.start("beat", **shifted("+5m"))
    assert (
        "clock" in horus.horus("doctor", check=False, **shifted("+5m")).stdout.partition("PROBLEM")[2].lower()
    )
    long = one_off(horus, receiver.url("/long"))
    horus.api("POST", "/schedules", {"name": "pulse", "cron": "every 2s", "handler_url": receiver.url()})
    receiver.wait_for(path="/long")

    began = time.time()
    renewed_twice = f"role = 'worker' AND seen_at > to_timestamp({began + 6})"
    wait_for(lambda: count(horus, renewed_twice, "tasks_app_process") and len(receiver.at("/hook")) >= 3, 30)
    assert statuses(horus, long) == ["running"]
    for request in receiver.at("/hook"):
        assert request.json["slot"] <= request.arrived
        assert abs(int(request.headers["webhook-timestamp"]) - request.arrived) < 30
    assert rows(
        horus, "SELECT count(*) FROM tasks_app_task WHERE missed_slots > 0 AND reason = 'missed'"
    ) == [(0,)]


def test_the_stock_beat_obeys_a_sigterm_that_comes_during_a_query(horus):
    beat = horus.spawn("celery", "-A", "horus", "beat")
    beat.expect("Beat ready")
    with psycopg.connect(horus.env["DATABASE_URL"]) as blocker:
        blocker.execute("LOCK schedules_schedule")
        wait_for(
            lambda: count(horus, "wait_event_type = 'Lock' AND query LIKE '%wake_at%'", "pg_stat_activity")
        )
        beat.signal(signal.SIGTERM)

    assert beat.wait(20) == 0
    assert count(horus, "role = 'beat'", "tasks_app_process") == 0
