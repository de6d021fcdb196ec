import asyncio
import gzip
import json
import logging
from datetime import datetime, timedelta
from ipaddress import ip_network

import pytest
from aiohttp import web
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from horus.accounts.operations import rotate_secret, update_account
from tests.support import engine
from tests.support.servers.receiver import HANG
from tests.support.servers.services import free_port


def verify(secret, request):
    return Webhook(secret).verify(request.body, dict(request.headers))


def test_a_slot_is_posted_signed_and_traced(tasks, worker, receiver, operator, time):
    tasks.client.post("/schedules", {"name": "sync", "cron": "* * * * *", "handler_url": receiver.url()})
    time.set("2026-06-01T12:01:20")
    engine.tick()
    worker.drain()

    [request], [task] = receiver.requests, tasks.client.get("/tasks").json()["tasks"]
    slot = int(engine.at("2026-06-01T12:01:00").timestamp())
    assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
    assert request.json == {
        "name": "sync",
        "app_id": "admin",
        "scheduled_for": pytest.approx(slot + 20, abs=5),
        "slot": slot,
        "task_id": task["task_id"],
        "attempt": 1,
    }
    assert request.headers["webhook-id"] == task["task_id"]
    trace = tasks.trace(task["task_id"])
    assert (task["status"], trace["status"]) == ("completed", "success")
    assert [(step["type"], step["name"]) for step in trace["steps"]] == [("http", f"POST {receiver.url()}")]


def test_both_secrets_sign_for_a_day_after_a_rotation(tasks, worker, receiver, operator):
    old = operator.secret
    rotate_secret(operator)
    tasks.add(handler_url=receiver.url())
    worker.drain()
    operator.secret_rotated_at -= timedelta(days=1, seconds=1)
    operator.save()
    tasks.add(handler_url=receiver.url())
    worker.drain()

    during, after = receiver.requests
    assert verify(old, during) == verify(operator.secret, during) == during.json
    assert verify(operator.secret, after)["slot"] is None
    with pytest.raises(WebhookVerificationError):
        verify(old, after)


def test_method_headers_and_body_are_sent_as_given(tasks, worker, receiver, operator):
    form = "application/x-www-form-urlencoded"
    tasks.add(handler_url=receiver.url("/json"), method="PUT", body={"é": 0}, headers={"X-Key": "k"})
    tasks.add(handler_url=receiver.url("/form"), body="a=1", headers={"content-type": form})
    tasks.add(handler_url=receiver.url("/get"), method="GET")
    tasks.add(handler_url=receiver.url("/empty"), body={})
    worker.drain()

    [put], [post], [get], [empty] = map(receiver.at, ("/json", "/form", "/get", "/empty"))
    assert (put.method, put.headers["X-Key"], verify(operator.secret, put)) == ("PUT", "k", {"é": 0})
    assert (post.body, post.headers.getall("Content-Type")) == (b"a=1", [form])
    assert (get.method, get.body, empty.body) == ("GET", b"", b"{}")


def test_stored_headers_survive_a_masked_edit_but_never_reach_a_new_url(tasks, worker, receiver):
    fields = {"handler_url": receiver.url("/old"), "headers": {"X-Key": "header-secret"}}
    created = tasks.client.post("/schedules", {"name": "sync", "cron": "@daily", **fields}).json()
    path = f"/schedules/{created['id']}"
    for change in ({"headers": {**created["headers"], "X-More": "1"}}, {"handler_url": receiver.url("/new")}):
        assert tasks.client.patch(path, change).status_code == 200
        tasks.client.post(f"{path}/runs")
        worker.drain()

    assert [request.headers.get("X-Key") for request in receiver.requests] == ["header-secret", None]


def test_a_redirect_fails_each_attempt_and_is_not_followed(tasks, worker, receiver):
    receiver.script("/hook", (302, {"Location": "/login"}, ""))
    id = tasks.add(handler_url=receiver.url(), max_attempts=2)
    worker.drain()

    assert [(request.path, request.json["attempt"]) for request in receiver.requests] == [
        ("/hook", 1),
        ("/hook", 2),
    ]
    assert tasks.task(id)["status"] == "error"
    assert tasks.run(id)["error"] == "The receiver answered 302. Redirects are not followed."


def test_only_a_longer_retry_after_is_honoured_and_for_an_hour_at_most(tasks, worker, receiver):
    ids = []
    for asked in ("5", "120", "999999", "soon"):
        receiver.script(f"/{asked}", (429, {"Retry-After": asked}, ""))
        ids.append(tasks.add(handler_url=receiver.url(f"/{asked}"), max_attempts=2, retry_delay_secs=30))
    worker.drain()

    def delay(retry, failed):
        return datetime.fromisoformat(retry["due_at"]) - datetime.fromisoformat(failed["finished_at"])

    assert [round(delay(*tasks.task(id)["runs"]).total_seconds()) for id in ids] == [30, 120, 3600, 30]


def test_a_timeout_hangs_up_on_a_silent_or_trickling_receiver(tasks, worker, receiver):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.1)

    receiver.script("/silent", HANG)
    receiver.script("/trickle", trickle)
    ids = [tasks.add(handler_url=receiver.url(path), timeout_secs=1) for path in ("/silent", "/trickle")]
    worker.drain()

    assert [request.abandoned.wait(10) for request in receiver.requests] == [True, True]
    for id in ids:
        assert tasks.run(id)["status"] == "failed"
        assert tasks.trace(id)["steps"][0]["error"] == "Timed out after 1 s."


def test_cancelling_or_deleting_hangs_up_and_nothing_is_retried(tasks, worker, receiver):
    receiver.script("/hook", HANG)
    cancelled, deleted = (tasks.add(handler_url=receiver.url(), max_attempts=3) for _ in range(2))
    worker.begin()
    receiver.wait_for(2)
    assert tasks.client.post(f"/tasks/{cancelled}/cancel").status_code == 200
    assert tasks.client.delete(f"/tasks/{deleted}").status_code == 204
    assert all(request.abandoned.wait(10) for request in receiver.requests)
    worker.drain()

    assert [run["status"] for run in tasks.task(cancelled)["runs"]] == ["cancelled"]
    assert len(receiver.requests) == 2


def test_huge_and_unstorable_replies_succeed_once_with_a_clean_excerpt(tasks, worker, receiver):
    huge = b"x" * 50_000_000
    receiver.script("/plain", (200, None, huge))
    receiver.script("/gzip", (200, {"Content-Encoding": "gzip"}, gzip.compress(huge, 1)))
    receiver.script("/dirty", (200, None, b"a\0b\xffc NaN"))
    ids = [
        tasks.add(handler_url=receiver.url(path), max_attempts=3) for path in ("/plain", "/gzip", "/dirty")
    ]
    worker.drain()

    assert [tasks.task(id)["status"] for id in ids] == ["completed"] * 3
    assert len(receiver.requests) == 3
    *long, dirty = (tasks.run(id)["output"]["body"] for id in ids)
    assert all(len(body) < 4100 and "[cut: " in body for body in long)
    assert dirty == "a\ufffdb\ufffdc NaN"


@pytest.mark.parametrize("withdrawn", ["prefix", "network"])
def test_a_right_withdrawn_after_registration_fails_the_run_without_a_request(
    tasks, worker, receiver, api, shop, settings, withdrawn
):
    settings.HORUS_CALLBACK_NETWORKS = (ip_network("127.0.0.1/32"),)
    update_account(shop, {"callback_prefixes": [receiver.url()]})

    def add():
        return api(shop).post("/tasks", {"handler_url": receiver.url(), "max_attempts": 1}).json()["task_id"]

    before = add()
    worker.drain()
    after = add()
    if withdrawn == "prefix":
        update_account(shop, {"callback_prefixes": [receiver.url("/other")]})
    else:
        settings.HORUS_CALLBACK_NETWORKS = ()
    worker.drain()

    assert [request.json["task_id"] for request in receiver.requests] == [before]
    assert tasks.run(after)["status"] == "failed"
    assert withdrawn in tasks.run(after)["error"]


def test_secrets_reach_no_log_trace_or_error_even_when_echoed(tasks, worker, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.script("/hook", (401, None, "bad key s3cret, bad token t0ken-value"))
    refused, echoed = (
        tasks.add(handler_url=f"{url}?key=s3cret", headers={"Authorization": "Bearer t0ken-value"})
        for url in (f"http://127.0.0.1:{free_port()}/hook", receiver.url())
    )
    worker.drain()

    assert receiver.requests[0].query["key"] == "s3cret"
    assert "connection refused" in tasks.run(refused)["error"]
    assert tasks.run(echoed)["output"]["body"] == "bad key ***, bad token ***"
    shown = caplog.text + json.dumps([[tasks.task(id), tasks.trace(id)] for id in (refused, echoed)])
    assert "s3cret" not in shown
    assert "t0ken-value" not in shown


def test_an_ordinary_word_in_the_query_does_not_garble_the_result(tasks, worker, receiver):
    receiver.script("/hook", 500)
    id = tasks.add(handler_url=receiver.url("/hook?view=status&for=receiver"))
    worker.drain()

    assert tasks.run(id)["output"] == {"status": 500, "body": ""}
    assert tasks.run(id)["error"] == "The receiver answered 500."


def test_a_secret_in_another_script_is_masked_as_it_was_sent_too(tasks, worker, receiver):
    receiver.script("/hook", (401, None, "bad key p%C3%A4ssword, or pässword"))
    id = tasks.add(handler_url=receiver.url("/hook?key=pässword"))
    worker.drain()

    assert tasks.run(id)["output"]["body"] == "bad key ***, or ***"
