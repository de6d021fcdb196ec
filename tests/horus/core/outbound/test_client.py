import asyncio
import gzip
import time
import tracemalloc
from email.utils import formatdate

import pytest
from aiohttp import web

from horus.core.outbound.client import MAX_REPLY_BYTES, Reply
from horus.core.outbound.rules import Forbidden, Reach
from tests.support.servers.receiver import HANG


def test_a_request_is_sent_as_written(receiver, post):
    target = "/a%2fb//%7E;c?sig=a%2Bb%3d+c&x=%41&&y=[1]|/:%"
    receiver.script("/a/b//~;c", (201, {"X-Id": "7"}, b"caf\xc3\xa9 \xff"))
    reply = post(receiver.url(target), headers={"X-Team": "shop"}, body=b'{"a": 1}')
    (sent,) = receiver.requests
    assert (sent.method, sent.target, sent.json) == ("POST", target, {"a": 1})
    assert (sent.headers["User-Agent"], sent.headers["X-Team"]) == ("Horus", "shop")
    assert (reply.status, reply.headers["x-id"], reply.text) == (201, "7", "café \ufffd")


def test_a_redirect_is_not_followed(receiver, post):
    receiver.script("/hook", (302, {"Location": "/login"}, ""))
    assert post(receiver.url()).status == 302
    assert not receiver.at("/login")


def test_a_url_outside_the_prefixes_gets_no_request(receiver, post):
    with pytest.raises(Forbidden):
        post(receiver.url(), reach=Reach(private=True, prefixes=(receiver.url("/other"),)))
    assert not receiver.requests


def test_proxy_variables_are_ignored(receiver, post, monkeypatch):
    monkeypatch.setenv("http_proxy", receiver.url(""))
    monkeypatch.setenv("no_proxy", "")
    post(receiver.url())
    assert receiver.requests[0].target == "/hook"  # A proxy would be sent the whole URL.


def test_requests_share_a_connection_but_no_cookie(receiver, run):
    receiver.script("/hook", (200, {"Set-Cookie": "session=1"}, "ok"), 204, 200)

    async def scenario(request):
        for _ in range(4):
            await request("POST", f"http://localhost:{receiver.port}/hook", body=b"{}")

    run(scenario)
    assert len({sent.client_port for sent in receiver.requests}) == 1
    assert not any("Cookie" in sent.headers for sent in receiver.requests)


def test_a_connection_that_the_server_closed_while_idle_is_replaced(receiver, run):
    async def reply_then_close(incoming):
        response = web.Response()
        await response.prepare(incoming)
        await response.write_eof()
        incoming.transport.write_eof()
        await HANG(incoming)

    async def scenario(request):
        await request("POST", receiver.url())
        assert await asyncio.to_thread(receiver.requests[0].abandoned.wait, 5)
        return await request("POST", receiver.url())

    receiver.script("/hook", reply_then_close, 202)
    assert run(scenario).status == 202


def test_hanging_requests_hold_up_no_other_and_close_when_cancelled(receiver, run):
    receiver.script("/hang", HANG)

    async def scenario(request):
        tasks = [
            asyncio.create_task(request("POST", receiver.url("/hang"), timeout=None)) for _ in range(200)
        ]
        hanging = await asyncio.to_thread(receiver.wait_for, 200)
        assert (await request("POST", receiver.url())).status == 200
        assert not any(sent.abandoned.is_set() for sent in hanging)
        for task in tasks:
            task.cancel()
        assert await asyncio.to_thread(lambda: all(sent.abandoned.wait(5) for sent in hanging))

    run(scenario)


@pytest.mark.parametrize(("extra", "truncated"), [(0, False), (1, True)])
def test_a_reply_is_cut_only_past_the_limit(receiver, post, extra, truncated):
    receiver.script("/hook", (200, {}, b"a" * (MAX_REPLY_BYTES + extra)))
    reply = post(receiver.url())
    assert (len(reply.text), reply.truncated) == (MAX_REPLY_BYTES, truncated)


@pytest.mark.parametrize("gzipped", [False, True])
def test_a_huge_reply_succeeds_in_flat_memory(receiver, post, gzipped):
    chunks = [gzip.compress(b"a" * 50_000_000)] if gzipped else [b"a" * 50_000] * 1000

    async def stream(incoming):
        response = web.StreamResponse(headers={"Content-Encoding": "gzip"} if gzipped else {})
        await response.prepare(incoming)
        for chunk in chunks:
            await response.write(chunk)
        return response

    receiver.script("/hook", stream)
    tracemalloc.start()
    try:
        reply = post(receiver.url())
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (reply.status, reply.text, reply.truncated) == (200, "a" * MAX_REPLY_BYTES, True)
    assert peak < 5_000_000


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("0", 0),
        pytest.param("9" * 5000, 3600, id="huge"),
        ("Sun, 06 Nov 1994 08:49:37 GMT", 0),
        ("Fri Dec 31 23:59:59 9999", 3600),
        *((junk, None) for junk in ["", "-5", "nan", "1e3", "²", "soon", "Sun, 99 Nov 1994 08:49:37 GMT"]),
    ],
)
def test_retry_after_is_capped_and_junk_is_ignored(value, seconds):
    assert Reply(429, {"Retry-After": value}, b"", False).retry_after == seconds


def test_retry_after_counts_down_to_a_date(receiver, post):
    receiver.script("/hook", (503, {"retry-after": formatdate(time.time() + 600, usegmt=True)}, ""))
    assert 570 < post(receiver.url()).retry_after <= 600
