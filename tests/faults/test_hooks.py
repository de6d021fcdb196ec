"""Webhooks through Horus's own web server, which answers them apart from Django's handler."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.ledger import rows

SECRET = "only-for-tests"


def test_a_burst_is_stored_once_and_an_outage_is_left_to_the_sender(horus, receiver, database_server):
    made = {"name": "hook", "webhook": "token", "webhook_secret": SECRET, "handler_url": receiver.url()}
    path = f"/api/hooks/{horus.api('POST', '/schedules', made)['id']}"

    def send(number, key=SECRET, **headers):
        return horus.request("POST", path, number, key, {"Idempotency-Key": str(number), **headers})

    with ThreadPoolExecutor(20) as threads:
        refused = [
            threads.submit(send, 100, "a guess"),
            threads.submit(send, 101, Host="elsewhere.example"),
            threads.submit(send, 102, **{"Content-Type": "text/plain; charset=utf-32"}),
        ]
        answers = list(threads.map(send, [number // 2 for number in range(60)]))

    for pair in zip(answers[::2], answers[1::2], strict=True):
        assert sorted(status for status, _ in pair) == [200, 202]
        assert pair[0][1] == pair[1][1]
    forged, misdirected, unreadable = (each.result() for each in refused)
    assert (forged[0], misdirected[0], unreadable[0]) == (401, 400, 400)
    assert "HORUS_PUBLIC_URL" in misdirected[1]["detail"]
    assert "utf-32" in unreadable[1]["detail"]

    database_server.stop()
    assert send(30) == (503, {"detail": "The database is unavailable."})
    database_server.start()
    assert send(30)[0] == 202
    stored = rows(horus, "SELECT input_json::int FROM schedules_inboxitem ORDER BY 1")
    assert stored == [(number,) for number in range(31)]
