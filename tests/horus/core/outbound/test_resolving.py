import asyncio
import socket
import threading
from ipaddress import ip_network

import pytest

from horus.core.outbound.resolving import GuardedResolver
from horus.core.outbound.rules import Forbidden, Reach


class StubResolver:
    """Gives these answers in turn, repeating the last."""

    def __init__(self, *answers):
        self.answers = list(answers)

    async def resolve(self, host, port, family):
        addresses = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        common = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [{"host": address, **common} for address in addresses]


def test_only_the_public_addresses_of_a_name_are_passed_on():
    resolver = GuardedResolver(StubResolver(["10.0.0.5", "8.8.8.8", "::ffff:127.0.0.1"]), Reach())
    assert [answer["host"] for answer in asyncio.run(resolver.resolve("shop.example"))] == ["8.8.8.8"]


def test_a_name_that_turns_private_is_forbidden_without_revealing_the_address():
    resolver = GuardedResolver(StubResolver(["8.8.8.8"], ["10.0.0.5"]), Reach())
    asyncio.run(resolver.resolve("shop.example"))
    with pytest.raises(Forbidden, match=r"shop\.example") as refusal:
        asyncio.run(resolver.resolve("shop.example"))
    assert "10.0.0.5" not in str(refusal.value)


def test_the_address_that_was_checked_is_the_one_dialled(receiver, run):
    url = f"http://shop.example:{receiver.port}/hook"
    reach = Reach(networks=(ip_network("127.0.0.1/32"),))
    run(lambda request: request("POST", url, reach=reach), StubResolver(["127.0.0.1"], []))
    assert receiver.requests[0].headers["Host"] == f"shop.example:{receiver.port}"


@pytest.mark.parametrize("wider", [Reach(private=True), Reach(networks=(ip_network("127.0.0.0/8"),))])
def test_a_wider_reach_lends_no_connection_or_answer_to_a_narrower_one(receiver, run, wider):
    url = f"http://shop.example:{receiver.port}/hook"

    async def scenario(request):
        await request("POST", url, reach=wider)
        with pytest.raises(Forbidden):
            await request("POST", url, reach=Reach())

    run(scenario, StubResolver(["127.0.0.1"]))
    assert len(receiver.requests) == 1


def test_slow_names_do_not_hold_up_a_quick_one(receiver, run, monkeypatch):
    waiting, release = threading.Semaphore(0), threading.Event()
    real = socket.getaddrinfo

    def getaddrinfo(host, *args):
        if host.startswith("slow"):
            waiting.release()
            release.wait(30)
        return real("127.0.0.1", *args)

    async def scenario(request):
        def call(name):
            return asyncio.create_task(request("POST", f"http://{name}.example:{receiver.port}/"))

        slow = [call(f"slow{n}") for n in range(50)]
        try:
            assert await asyncio.to_thread(lambda: all(waiting.acquire(timeout=5) for _ in slow))
            assert (await call("quick")).status == 200
        finally:
            release.set()
        assert {reply.status for reply in await asyncio.gather(*slow)} == {200}

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    run(scenario)
