import psycopg

from tests.faults.steps import Gate, deliveries, one_off, statuses
from tests.support.ledger import count, rows
from tests.support.waiting import wait_for


def test_a_restart_of_postgresql_mid_herd_loses_no_result_and_sends_nothing_unrecorded(
    horus, receiver, database_server
):
    receiver.script("/hook", gate := Gate())
    horus.start("beat", "worker", HORUS_HTTP_CONCURRENCY="80")
    horus.api(
        "POST",
        "/entries",
        [{"name": f"e{n}", "cron": "@yearly", "handler_url": receiver.url()} for n in range(1000)],
    )
    new_year = "date_trunc('year', now())"
    rows(horus, f"UPDATE schedules_schedule SET next_run_at = {new_year}, wake_at = {new_year}")
    receiver.wait_for(80)

    database_server.stop()
    # The work in flight ends while there is nowhere to write its results.
    gate.open()
    horus.processes[-1].expect("The database is unavailable")
    assert horus.request("GET", "/api/health")[0] == horus.request("GET", "/api/tasks")[0] == 503
    database_server.start()

    wait_for(lambda: count(horus, "status = 'succeeded'") == 1000, 60, lambda: horus.logs[-3000:])
    recorded = {task for (task,) in rows(horus, "SELECT id::text FROM tasks_app_task")}
    assert deliveries(receiver) == dict.fromkeys(recorded, 1)
    assert count(horus, "true") == 1000
    assert all(process.is_alive for process in horus.processes)
    assert horus.request("GET", "/api/tasks")[0] == 200


def test_a_worker_frozen_while_it_stores_a_result_stores_it_on_a_new_connection(horus, receiver):
    receiver.script("/hook", gate := Gate())
    _, worker = horus.start("beat", "worker")
    task = one_off(horus, receiver.url())
    receiver.wait_for()
    with psycopg.connect(horus.env["DATABASE_URL"]) as blocker:
        blocker.execute("LOCK tasks_app_task IN SHARE MODE")
        gate.open()
        wait_for(lambda: count(horus, "wait_event_type = 'Lock'", "pg_stat_activity"))
        worker.freeze()
    open_transaction = "query LIKE 'UPDATE tasks_app_task%' AND xact_start IS NOT NULL"
    wait_for(lambda: not count(horus, open_transaction, "pg_stat_activity"))
    worker.thaw()

    worker.expect("The database is unavailable")
    wait_for(lambda: statuses(horus, task) != ["running"])
    assert statuses(horus, task) == ["succeeded"]


def test_processes_stop_cleanly_while_both_servers_are_away(horus, database_server, redis_server):
    horus.start("beat", "worker")
    database_server.stop()
    redis_server.stop()
    assert [process.stop() for process in horus.processes] == [0, 0, 0]
