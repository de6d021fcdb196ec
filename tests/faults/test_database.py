from tests.faults.steps import Gate, deliveries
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
    horus.processes[-1].expect("succeeded")
    assert horus.request("GET", "/api/health")[0] == horus.request("GET", "/api/tasks")[0] == 503
    database_server.start()

    wait_for(lambda: count(horus, "status = 'succeeded'") == 1000, 60, lambda: horus.logs[-3000:])
    recorded = {task for (task,) in rows(horus, "SELECT id::text FROM tasks_app_task")}
    assert deliveries(receiver) == dict.fromkeys(recorded, 1)
    assert count(horus, "true") == 1000
    assert all(process.is_alive for process in horus.processes)
    assert horus.request("GET", "/api/tasks")[0] == 200
