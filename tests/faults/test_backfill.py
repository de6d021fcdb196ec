"""A backfill on real processes. HORUS_TEST_BACKFILL_SLOTS=10000 runs the largest, which takes minutes."""

import os
import signal
from datetime import UTC, datetime

import pytest

from tests.support.waiting import wait_for

SLOTS = int(os.environ.get("HORUS_TEST_BACKFILL_SLOTS", "100"))
CLOCKS_WENT_BACK = int(datetime(2025, 10, 26, 1, tzinfo=UTC).timestamp())


@pytest.mark.timeout(180 + SLOTS // 5)
def test_each_slot_runs_once_across_a_clock_change_and_a_restart_beside_the_live_ones(horus, receiver):
    past = range(CLOCKS_WENT_BACK - SLOTS // 2, CLOCKS_WENT_BACK + SLOTS // 2)
    beat, worker = horus.start("beat", "worker")
    fields = {
        "name": "export",
        "cron": "* * * * * *",
        "timezone": "Europe/Rome",
        "handler_url": receiver.url(),
    }
    # With this policy, only the backfill could cost a live slot.
    path = "/schedules/" + horus.api("POST", "/schedules", fields | {"catch_up_policy": "all"})["id"]
    since, until = (datetime.fromtimestamp(past[end], UTC).isoformat() for end in (0, -1))
    assert horus.api("POST", f"{path}/backfill", {"from": since, "to": until})["slots"] == SLOTS

    wait_for(lambda: len(receiver.requests) > SLOTS / 3, SLOTS)
    beat.stop(signal.SIGKILL)
    worker.stop()
    assert horus.api("GET", f"{path}/backfill")["status"] == "running"
    horus.start("beat", "worker")
    wait_for(lambda: horus.api("GET", f"{path}/backfill")["status"] != "running", SLOTS)

    slots = [request.json["slot"] for request in list(receiver.requests)]
    live = [slot for slot in slots if slot not in past]
    assert [slot for slot in slots if slot in past] == list(past)
    assert live == list(range(live[0], live[-1] + 1))
    assert slots.index(past[0]) < slots.index(live[len(live) // 2]) < slots.index(past[-1])
    progress = horus.api("GET", f"{path}/backfill")
    assert (progress["status"], progress["done"], progress["failed"]) == ("completed", SLOTS, 0)
