"""Webhooks through Horus's own web server, which answers them apart from Django's handler."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import urllib3

from tests.support.ledger import rows
from tests.support.servers.services import free_port

SECRET = "only-for-tests"


def add_hook(horus, receiver, name):
    made = {"name": name, "webhook": "token", "webhook_secret": SECRET, "handler_url": receiver.url()}
    id = horus.api("POST", "/schedules", made)["id"]
    return id, f"/api/hooks/{id}"


def test_a_locked_schedule_holds_up_only_its_own_hooks_and_a_browser_may_read_the_answer(horus, receiver):
    (id, locked), (_, free) = add_hook(horus, receiver, "locked"), add_hook(horus, receiver, "free")
    horus.port = free_port()
    horus.start("web", HORUS_CORS_ORIGINS="https://app.example")

    def send(path):
        headers = {"Authorization": f"Bearer {SECRET}", "Origin": "https://app.example"}
        url = f"http://127.0.0.1:{horus.port}{path}"
        return urllib3.request("POST", url, json=1, headers=headers, timeout=20, retries=False)

    with ThreadPoolExecutor(1) as thread, psycopg.connect(horus.env["DATABASE_URL"]) as editor:
        editor.execute("SELECT 1 FROM tasks_app_job WHERE id = %s FOR UPDATE", [id])
        waiting = thread.submit(send, locked)
        assert [send(free).status for _ in range(20)] == [202] * 20
        assert not waiting.done()

    assert waiting.result().status == 202
    assert waiting.result().headers["Access-Control-Allow-Origin"] == "https://app.example"


def test_a_burst_is_stored_once_and_an_outage_is_left_to_the_sender(horus, receiver, database_server):
    _, path = add_hook(horus, receiver, "hook")

    def send(number, key=SECRET, **headers):
        return horus.request("POST", path, number, key, {"Idempotency-Key": str(number), **headers})

    with ThreadPoolExecutor(20) as threads:
        refused = [
            threads.submit(send, 100, "a guess"),
            threads.submit(send, 101, Host="elsewhere.example"),
            threads.submit(send, 102, **{"Content-Type": "text/plain; charset=utf-32"}),
            threads.submit(send, 103, **{"Content-Type": "text/plain; charset*=bogus''x%41"}),
        ]
        answers = list(threads.map(send, [number // 2 for number in range(60)]))

    for pair in zip(answers[::2], answers[1::2], strict=True):
        assert sorted(status for status, _ in pair) == [200, 202]
        assert pair[0][1] == pair[1][1]
    forged, misdirected, unreadable, odd = (each.result() for each in refused)
    assert (forged[0], misdirected[0], unreadable[0], odd[0]) == (401, 400, 400, 400)
    assert "HORUS_PUBLIC_URL" in misdirected[1]["detail"]
    assert "utf-32" in unreadable[1]["detail"]

    database_server.stop()
    assert send(30) == (503, {"detail": "The database is unavailable."})
    database_server.start()
    assert send(30)[0] == 202
    stored = rows(horus, "SELECT input_json::int FROM schedules_inboxitem ORDER BY 1")
    assert stored == [(number,) for number in range(31)]
