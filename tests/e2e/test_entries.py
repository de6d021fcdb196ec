import http.client
import json
import re
from contextlib import closing

import pytest
from standardwebhooks.webhooks import Webhook

from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


def post_chunked(deployment, chunks):
    headers = {"Authorization": f"Bearer {deployment.key}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection("127.0.0.1", deployment.port, timeout=30)) as connection:
        connection.request("POST", "/api/entries", iter(chunks), headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def test_a_failing_slot_keeps_its_webhook_id_and_later_slots_follow_in_order(embedded, receiver):
    embedded.serve()
    secret = re.search(r"whsec_\S+", embedded.horus("account", "secret", "admin").stdout)[0]
    receiver.script("/hook", 500, 500, 500, 200)
    entry = json.dumps({"name": "sync", "schedule": "every 1s", "handler_url": receiver.url()}).encode()

    too_large = post_chunked(embedded, [entry, *[b" " * 65_536] * 16])
    assert too_large == (413, {"detail": "The request body is larger than 1 MB."})
    assert post_chunked(embedded, [entry[:9], entry[9:]]) == (200, {"ok": True})

    runs = f"/schedules/{embedded.api('GET', '/schedules')['schedules'][0]['id']}/runs"
    for attempt in (2, 3, 4):
        wait_for(
            lambda attempt=attempt: any(
                run["attempt"] == attempt for run in embedded.api("GET", runs)["runs"]
            )
        )
        # Run-now spares the test the retry's 30 seconds.
        assert embedded.api("POST", runs)["attempt"] == attempt
    requests = receiver.wait_for(7, timeout=30)[:7]

    bodies = [Webhook(secret).verify(request.body, dict(request.headers)) for request in requests]
    ids = [request.headers["webhook-id"] for request in requests]
    assert ids[:4] == [bodies[0]["task_id"]] * 4
    assert len(set(ids)) == 4
    assert [body["attempt"] for body in bodies] == [1, 2, 3, 4, 1, 1, 1]
    assert [body["slot"] - bodies[0]["slot"] for body in bodies] == [0, 0, 0, 0, 1, 2, 3]
    assert embedded.api("GET", "/entries")["tasks"][0]["last_run"] >= bodies[5]["slot"]
