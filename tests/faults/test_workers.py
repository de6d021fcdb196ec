import math
import signal
import time
from collections import Counter
from datetime import UTC, datetime

from kombu import Connection

from horus.celery import app
from tasks_app.broker.dispatch import TASK_NAME
from tests.faults.steps import Gate, deliveries, one_off, statuses, wait_for_a_new_slot, wait_until_completed
from tests.support.ledger import count, rows
from tests.support.servers.receiver import HANG
from tests.support.waiting import wait_for


def test_a_worker_frozen_past_its_lease_has_its_results_discarded_and_its_work_stopped(horus, receiver):
    receiver.script("/late", gate := Gate())
    receiver.script("/hang", HANG)
    _, worker = horus.start("beat", "worker")
    tasks = [
        one_off(horus, receiver.url(path), max_attempts=1, timeout_secs=600) for path in ("/late", "/hang")
    ]
    receiver.wait_for(2)

    worker.freeze()
    gate.open()
    wait_for(lambda: count(horus, "status = 'interrupted'") == 2, 45)
    worker.thaw()

    assert receiver.at("/hang")[0].abandoned.wait(5)
    worker.expect("lease has lapsed")
    wait_until_completed(horus, [one_off(horus, receiver.url())], timeout=20)
    assert [statuses(horus, task) for task in tasks] == [["interrupted"], ["interrupted"]]


def test_a_worker_that_cannot_renew_stops_its_work_before_the_lease_ends(horus, receiver, database_proxy):
    receiver.script("/hook", HANG, 200)
    horus.start("beat")
    (cut_off,) = horus.start("worker", DATABASE_URL=database_proxy.through(horus.env["DATABASE_URL"]))
    task = one_off(horus, receiver.url(), timeout_secs=600, retry_delay_secs=0)
    (first,) = receiver.wait_for()

    database_proxy.cut()
    assert first.abandoned.wait(35)
    assert count(horus, "role = 'worker' AND expires_at > now()", "tasks_app_process") == 1
    cut_off.signal(signal.SIGTERM)

    horus.start("worker")
    wait_until_completed(horus, [task], timeout=40)
    assert statuses(horus, task) == ["interrupted", "succeeded"]
    assert cut_off.wait(45) == 0


def test_a_rolling_restart_loses_and_repeats_nothing(horus, receiver):
    receiver.script("/slow", gate := Gate())
    old = horus.start("beat", "worker")
    horus.api(
        "POST",
        "/entries",
        [{"name": f"e{n}", "cron": "* * * * * *", "handler_url": receiver.url()} for n in range(20)],
    )
    slow = [one_off(horus, receiver.url("/slow")) for _ in range(10)]
    receiver.wait_for(10, "/slow")

    horus.start("beat", "worker")
    for process in old:
        process.signal(signal.SIGTERM)
        process.expect("Stopping")
    wait_for_a_new_slot(receiver, timeout=20)
    assert old[1].is_alive
    gate.open()
    assert [process.wait() for process in old] == [0, 0]
    wait_for_a_new_slot(receiver, timeout=20)

    assert Counter(request.headers["webhook-id"] for request in receiver.at("/slow")) == Counter(slow)
    assert set(deliveries(receiver).values()) == {1}
    assert count(horus, "status NOT IN ('queued', 'running', 'succeeded')") == 0
    arrived = [request.json for request in receiver.at("/hook")]
    for name in {body["name"] for body in arrived}:
        slots = [body["slot"] for body in arrived if body["name"] == name]
        assert slots == list(range(slots[0], slots[0] + len(slots)))


def test_a_worker_that_dies_with_unstarted_runs_in_hand_costs_them_no_attempt(horus, tmp_path):
    [worker] = horus.start("worker", HORUS_TASK_CONCURRENCY="1")
    slow = {"task": "wait-for-file", "payload": str(tmp_path / "go")}
    tasks = [horus.api("POST", "/tasks", task)["task_id"] for task in (slow, *[{"task": "echo"}] * 5)]
    # As beat sends them in a herd. They are dated back, to spare the wait until they count as lost.
    sent = "UPDATE tasks_app_run SET stage = 'sent', sent_at = now() - interval '1 minute' RETURNING id::text"
    run_ids = sorted(id for (id,) in rows(horus, sent))
    with Connection(horus.env["REDIS_URL"], transport_options={"global_keyprefix": "horus:"}) as broker:
        app.send_task(TASK_NAME, [run_ids], queue="task", connection=broker)
    wait_for((tmp_path / "go.waiting").exists)

    worker.stop(signal.SIGKILL)
    horus.start("beat", "worker")

    wait_until_completed(horus, tasks[1:], 30)
    assert [statuses(horus, task) for task in tasks[1:]] == [["succeeded"]] * 5


def test_a_worker_that_is_killed_while_it_holds_booked_slots_costs_no_slot_and_no_attempt(horus, receiver):
    (doomed,) = horus.start("worker")
    horus.start("beat")
    slot = math.ceil(time.time()) + 6
    cron = datetime.fromtimestamp(slot, UTC).strftime("%S %M %H * * *")
    horus.api(
        "POST",
        "/entries",
        [{"name": f"e{n}", "cron": cron, "handler_url": receiver.url()} for n in range(300)],
    )
    wait_for(lambda: count(horus, "wake_at > next_run_at", "schedules_schedule") == 300)

    doomed.stop(signal.SIGKILL)
    horus.start("worker")

    wait_for(lambda: count(horus, "status = 'succeeded' AND attempt = 1") == 300, 40)
    assert (count(horus, "true"), len(receiver.requests)) == (300, 300)
    assert {request.json["slot"] for request in receiver.requests} == {slot}
    assert not count(horus, f"created_at < to_timestamp({slot})", "tasks_app_task")
