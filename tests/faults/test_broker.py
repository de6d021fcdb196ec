"""Redis holds nothing that cannot be rebuilt."""

from collections import Counter

import redis

from tests.faults.steps import Gate, deliveries, one_off, wait_for_a_new_slot, wait_until_completed
from tests.support.ledger import count, rows
from tests.support.waiting import wait_for


def test_two_restarts_of_redis_end_no_process_and_work_resumes(horus, receiver, redis_server):
    receiver.script("/busy", gate := Gate())
    horus.start("beat", "worker", "worker")
    busy = [one_off(horus, receiver.url("/busy")) for _ in range(20)]
    horus.api("POST", "/schedules", {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url()})
    receiver.wait_for(20, "/busy")

    redis_server.restart()
    wait_for(lambda: redis.Redis.from_url(redis_server.url()).info()["connected_clients"] > 2)
    redis_server.restart()
    gate.open()

    wait_for_a_new_slot(receiver, timeout=10)
    wait_for(lambda: count(horus, "status = 'completed' AND trigger = 'api'", "tasks_app_task") == len(busy))
    assert all(process.is_alive for process in horus.processes)
    assert set(deliveries(receiver).values()) == {1}


def test_runs_whose_messages_were_wiped_happen_once_each(horus, receiver, redis_server):
    horus.start("beat")
    tasks = [one_off(horus, receiver.url()) for _ in range(30)]
    broker = redis.Redis.from_url(redis_server.url())
    wait_for(lambda: broker.llen("horus:http") and count(horus, "stage = 'sent'"))
    broker.flushall()
    horus.spawn("horus", "worker")
    wait_until_completed(horus, tasks, timeout=20)
    assert deliveries(receiver) == Counter(tasks)


def test_a_message_delivered_twice_is_executed_once(horus, receiver, redis_server):
    horus.start("beat")
    task = one_off(horus, receiver.url())
    broker = redis.Redis.from_url(redis_server.url())
    message = wait_for(lambda: broker.lindex("horus:http", 0))
    broker.lpush("horus:http", *[message] * 3)
    horus.start("worker", "worker")
    wait_until_completed(horus, [task], timeout=20)
    # Once more after the run has ended. The next task goes through the same queue behind it.
    broker.lpush("horus:http", message)
    later = one_off(horus, receiver.url())
    wait_until_completed(horus, [task, later], timeout=20)
    assert deliveries(receiver) == Counter([task, later])


def test_without_workers_the_queue_stays_bounded_and_health_says_why(horus, receiver, redis_server):
    horus.start("beat")
    entries = [{"name": f"e{n}", "cron": "* * * * * *", "handler_url": receiver.url()} for n in range(1000)]
    horus.api("POST", "/entries", entries)
    wait_for(lambda: count(horus, "status = 'queued'") == 1000)
    broker = redis.Redis.from_url(redis_server.url())
    # Ageing what was sent stands in for the wait: it is what makes beat want to send again.
    for _ in range(3):
        rows(horus, "UPDATE tasks_app_run SET sent_at = sent_at - interval '10 minutes' WHERE stage = 'sent'")
        wait_for(lambda: not count(horus, "stage = 'sent' AND sent_at < now() - interval '5 minutes'"))
        assert 0 < broker.llen("horus:http") <= 5
    assert count(horus, "true") == 1000
    status, report = horus.request("GET", "/api/health/scheduler")
    assert status == 503 and "no worker for the queue http" in report["detail"]

    horus.start("worker")
    wait_for(lambda: len({request.json["name"] for request in receiver.requests}) == 1000, 60)
    assert horus.request("GET", "/api/health/scheduler")[0] == 200


def test_stalled_connections_time_out_and_are_replaced(horus, receiver, redis_proxy, database_proxy):
    proxied = {
        "REDIS_URL": redis_proxy.through(horus.env["REDIS_URL"]),
        "DATABASE_URL": database_proxy.through(horus.env["DATABASE_URL"]),
        "HORUS_DATABASE_TIMEOUT_SECONDS": "3",
    }
    horus.start("beat", "worker", **proxied)
    horus.api("POST", "/schedules", {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url()})
    for proxy in (redis_proxy, database_proxy):
        wait_for_a_new_slot(receiver, timeout=60)
        proxy.stall()
    wait_for_a_new_slot(receiver, timeout=60)
    assert all(process.is_alive for process in horus.processes)
    assert set(deliveries(receiver).values()) == {1}
