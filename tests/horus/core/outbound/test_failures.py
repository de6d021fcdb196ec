import asyncio
import socket

import pytest

from horus.core.outbound.client import Unreachable
from tests.support.servers.receiver import Receiver
from tests.support.servers.tls import certify

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def cause(post, caplog):
    """The message of a request that fails, once it is clear that its query leaked nowhere."""

    def cause(url, **options):
        with caplog.at_level("DEBUG"), pytest.raises(Unreachable) as failure:
            post(url + "?key=s3cret", **options)
        assert failure.value.__cause__ is failure.value.__context__ is None
        assert "s3cret" not in repr(failure.value) + caplog.text
        return str(failure.value)

    return cause


def raw(data):
    async def reply(incoming):
        incoming.transport.write(data)
        incoming.transport.close()
        await asyncio.Event().wait()

    return reply


def test_a_refused_connection(cause):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        peer = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert cause(f"http://{peer}/") == f"Could not connect to {peer}: connection refused."


def test_an_unknown_name(cause, monkeypatch):
    def getaddrinfo(*args):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    assert cause("http://shop.example/") == "The name shop.example was not found."


def test_a_server_that_does_not_speak_tls(receiver, post):
    with pytest.raises(Unreachable, match="TLS handshake"):
        post(f"https://127.0.0.1:{receiver.port}/")


def test_an_untrusted_certificate(cause, tmp_path):
    with Receiver(certify(tmp_path)) as receiver:
        assert "was rejected: self" in cause(receiver.url())
        assert not receiver.requests


@pytest.mark.parametrize(
    "data",
    [
        b"POST /hook?key=s3cret HTTP/1.1\r\n\r\n",
        OK + b"Content-Length: 100\r\n\r\nshort",
        OK + b"Content-Length: 5\r\nContent-Encoding: gzip\r\n\r\nplain",
        OK + b"Transfer-Encoding: chunked\r\n\r\ns3cret\r\n",
    ],
)
def test_a_bad_reply(receiver, cause, data):
    receiver.script("/hook", raw(data))
    assert "bad reply" in cause(receiver.url())


def test_a_header_that_would_split_the_request(receiver, cause):
    assert "cannot be sent" in cause(receiver.url(), headers={"A": "s3cret\r\nB: c"})
    assert not receiver.requests


@pytest.mark.parametrize("start", [OK + b"X-Slow: ", OK + b"Content-Length: 9999\r\n\r\n"])
def test_one_deadline_ends_a_trickling_reply(receiver, cause, start):
    async def trickle(incoming):
        incoming.transport.write(start)
        while True:
            await asyncio.sleep(0.02)
            incoming.transport.write(b"a")

    receiver.script("/hook", trickle)
    assert "timed out" in cause(receiver.url(), timeout=0.3)
    assert receiver.wait_for()[0].abandoned.wait(5)


def test_the_deadline_frees_the_socket_though_the_server_reads_nothing(run, monkeypatch):
    sockets = []
    connect = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda sock, to: sockets.append(sock) or connect(sock, to))

    async def scenario(request):
        with socket.create_server(("127.0.0.1", 0)) as deaf:
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
            with pytest.raises(Unreachable, match="timed out"):
                await request("POST", url, body=bytes(20_000_000), timeout=0.2)
            async with asyncio.timeout(5):
                while sockets[0].fileno() != -1:
                    await asyncio.sleep(0.01)

    run(scenario)


@pytest.mark.parametrize("method", ["POST", "GET", "PUT", "DELETE"])
def test_a_request_is_not_sent_again_when_its_connection_drops(receiver, run, method):
    receiver.script("/hook", 200, raw(b""), 200)

    async def scenario(request):
        await request(method, receiver.url())
        with pytest.raises(Unreachable, match="was closed"):
            await request(method, receiver.url())

    run(scenario)
    assert len(receiver.requests) == 2
