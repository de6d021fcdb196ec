import gc
import select
import socket
import threading
import time
import weakref
from contextlib import ExitStack, suppress

import pytest

from horus_server.processes import connection_limits, web
from tests.support.waiting import wait_for

TIMEOUT = 0.4
CAPACITY = 5


class Site:
    """The real web server, around an application that answers at once, slowly or at length."""

    def __init__(self, stack):
        self.stack, self.working, self.may_answer = stack, threading.Event(), threading.Event()
        self.listener = socket.create_server(("127.0.0.1", 0))

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] == "/slow":
            self.working.set()
            self.may_answer.wait(20)
        held = threading.Event()
        held.cycle, self.garbage = held, weakref.ref(held)
        start_response("200 OK", [])
        return [b"x" * 2**20] * 40 if environ["PATH_INFO"] == "/long" else [b"ok"]

    def connect(self, sent=b""):
        client = self.stack.enter_context(socket.create_connection(self.listener.getsockname(), timeout=10))
        client.sendall(sent)
        return client

    @property
    def open(self):
        return len(self.server.server_state.connections)


@pytest.fixture
def site(monkeypatch):
    with ExitStack() as stack:
        site = Site(stack)
        monkeypatch.setattr(web, "get_wsgi_application", lambda: site)
        monkeypatch.setattr(connection_limits, "CLIENT_TIMEOUT_SECONDS", TIMEOUT)
        monkeypatch.setattr(connection_limits, "MAX_CONNECTIONS", CAPACITY)
        stack.callback(gc.set_threshold, *gc.get_threshold())
        stack.callback(gc.unfreeze)
        site.server = web.server()
        thread = threading.Thread(target=site.server.run, args=([site.listener],))
        thread.start()
        wait_for(lambda: site.server.started)
        yield site
    site.may_answer.set()
    site.server.should_exit = True
    thread.join()


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: horus\r\n\r\n".encode()


def has_news(client):
    return bool(select.select([client], [], [], 0)[0])


@pytest.mark.parametrize(
    ("sent", "drip"),
    [
        pytest.param(b"", b"", id="no request"),
        pytest.param(b"GET / HTTP/1.1\r\nHost: h", b"o", id="a dripped header"),
        pytest.param(get("/") + b"GET / HTTP/1.1\r\nHost: h", b"o", id="a dripped second request"),
        pytest.param(
            b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9999\r\n\r\n", b"x", id="a dripped body"
        ),
        pytest.param(
            b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 999999999\r\n\r\n", b"x", id="a refused body"
        ),
        pytest.param(get("/long"), b"", id="an unread answer"),
    ],
)
def test_a_slow_client_is_closed(site, sent, drip):
    began, client = time.monotonic(), site.connect(sent)
    wait_for(lambda: site.open)

    def is_closed():
        with suppress(OSError):
            client.sendall(drip)
        return not site.open

    wait_for(is_closed, timeout=4)
    assert time.monotonic() - began >= TIMEOUT * 0.9


def test_the_time_that_horus_takes_is_not_held_against_the_client(site):
    patient = site.connect(get("/slow"))
    assert site.working.wait(10)
    assert site.connect().recv(1) == b""
    site.may_answer.set()
    assert patient.recv(12) == b"HTTP/1.1 200"


def test_at_the_cap_the_longest_silent_client_makes_room(site, monkeypatch):
    monkeypatch.setattr(connection_limits, "CLIENT_TIMEOUT_SECONDS", 60)
    patient = site.connect(get("/slow"))
    assert site.working.wait(10)
    silent = [site.connect() for _ in range(30)]

    assert site.connect(get("/")).recv(12) == b"HTTP/1.1 200"
    wait_for(lambda: site.open == CAPACITY)
    assert [has_news(client) for client in silent] == [True] * 27 + [False] * 3
    site.may_answer.set()
    assert patient.recv(12) == b"HTTP/1.1 200"


def test_what_a_large_answer_leaves_behind_is_freed(site, monkeypatch):
    monkeypatch.setattr(connection_limits, "CLIENT_TIMEOUT_SECONDS", 60)
    client = site.connect(b"GET /long HTTP/1.0\r\n\r\n")
    while client.recv(2**20):
        pass
    wait_for(lambda: site.garbage() is None, timeout=4)


def test_what_a_large_request_leaves_behind_is_freed(site, monkeypatch):
    monkeypatch.setattr(connection_limits, "CLIENT_TIMEOUT_SECONDS", 60)
    monkeypatch.setattr(web, "COLLECT_AFTER_BYTES", 1000)
    client = site.connect(b"POST / HTTP/1.0\r\nContent-Length: 2000\r\n\r\n" + b"x" * 2000)
    assert client.recv(12) == b"HTTP/1.1 200"
    wait_for(lambda: site.garbage() is None, timeout=4)
