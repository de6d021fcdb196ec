"""The client against servers that are newer than it, are away, or are not Horus."""

import json
import subprocess
import sys
from uuid import uuid4

import pytest

from horus import client
from horus.client import Client, waiting
from tests.support.servers.receiver import HANG, Receiver

ID = uuid4()
AGENT = {"id": str(ID), "name": "helper", "description": ""}


def says(body, status=200):
    return status, {"Content-Type": "application/json"}, json.dumps(body)


@pytest.fixture
def horus(receiver):
    with Client(receiver.url(""), "the-key") as connected:
        yield connected


@pytest.fixture
def elsewhere():
    with Receiver() as server:
        yield server


def test_it_imports_nothing_of_django():
    code = "import sys; from horus.client import Client; Client(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    packages = {name.partition(".")[0] for name in loaded.split()}
    assert "horus" in packages
    assert packages.isdisjoint({"django", "rest_framework", "celery", "schedules", "tasks_app"})


def test_a_next_page_on_another_origin_is_asked_of_the_given_one(horus, receiver, elsewhere):
    first = says({"agents": [AGENT], "next": elsewhere.url("/api/agents?cursor=abc")})
    receiver.script("/api/agents", first, says({"agents": [AGENT], "next": None}))
    assert len(list(horus.agents.list())) == 2
    assert (receiver.requests[1].query["cursor"], elsewhere.requests) == ("abc", [])


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_a_redirect_is_not_followed(horus, receiver, elsewhere, status):
    receiver.script("/api/health", (status, {"Location": elsewhere.url()}, ""))
    with pytest.raises(client.UnexpectedReply, match="redirects to"):
        horus.health()
    assert elsewhere.requests == []


def test_a_page_that_names_itself_next_ends_the_list(horus, receiver):
    receiver.script("/api/agents", says({"agents": [], "next": "/api/agents?cursor=same"}))
    with pytest.raises(client.UnexpectedReply, match="cursor"):
        list(horus.agents.list())


def test_fields_and_values_added_later_are_kept(horus, receiver):
    receiver.script("/api/health", says({"status": "ok", "version": "9", "scheduler": "new", "zone": "eu"}))
    receiver.script("/api/agents", says({"agents": [{**AGENT, "icon": "owl"}], "next": None, "count": 1}))
    assert (horus.health().scheduler, horus.health().zone) == ("new", "eu")
    assert [agent.icon for agent in horus.agents.list()] == ["owl"]


@pytest.mark.parametrize("reply", [(200, None, "<html>"), says([]), says({"next": None})])
def test_another_kind_of_server_is_named_as_such(horus, receiver, reply):
    receiver.script("/api/agents", reply)
    receiver.script(f"/api/schedules/{ID}", reply)
    for call in (lambda: list(horus.agents.list()), lambda: horus.schedules.delete(ID)):
        with pytest.raises(client.UnexpectedReply, match="does not answer as Horus"):
            call()


def test_a_proxys_error_page_is_a_typed_error(horus, receiver):
    receiver.script("/api/health", (502, {"Retry-After": "soon"}, "<html>"))
    with pytest.raises(client.Unavailable, match="answered 502"):
        horus.health()


def test_throttling_says_how_long_to_wait(horus, receiver):
    receiver.script("/api/usage", (429, {"Retry-After": "45"}, '{"detail": "Slow down."}'))
    with pytest.raises(client.Throttled, match="Slow down") as refusal:
        horus.usage()
    assert refusal.value.retry_after == 45


def test_a_server_that_never_answers_is_unreachable(receiver):
    receiver.script("/api/health", HANG)
    with Client(receiver.url(""), timeout=0.05) as horus, pytest.raises(client.Unreachable):
        horus.health()


def test_a_wait_outlasts_an_outage_but_not_a_refusal_or_its_timeout(horus, receiver, monkeypatch):
    monkeypatch.setattr(waiting, "FIRST_PAUSE_SECONDS", 0)
    receiver.script(f"/api/runs/{ID}", 503, 429, 404, 503)
    with pytest.raises(client.NotFound):
        horus.runs.wait(ID)
    with pytest.raises(client.Unavailable):
        horus.runs.wait(ID, timeout=0)


@pytest.mark.parametrize("path", ["/under", "/under/", "/under/api", "/under/api/"])
def test_the_address_and_key_may_come_from_the_environment(receiver, monkeypatch, path):
    monkeypatch.setenv("HORUS_URL", receiver.url(path))
    monkeypatch.setenv("HORUS_API_KEY", "the-key\n")
    receiver.script("/under/api/agents", says({"agents": [], "next": None}))
    with Client() as horus:
        assert list(horus.agents.list()) == []
    assert receiver.requests[0].headers["Authorization"] == "Bearer the-key"


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("horus.example", "key"),
        ("https://me:hunter2@horus.example", "key"),
        ("https://horus.example?key=hunter2", "key"),
        ("https://horus.example:port", "key"),
        ("https://horus.example", "hunter2\nmore"),
        ("https://horus.example", ""),
    ],
)
def test_a_bad_address_or_key_is_refused_without_being_quoted(url, key):
    with pytest.raises(ValueError, match=r"The (address|key)") as refusal:
        Client(url, key)
    assert "hunter2" not in str(refusal.value)


def test_what_is_not_an_id_is_never_sent(horus, receiver):
    with pytest.raises(ValueError, match="not an id"):
        horus.schedules.delete("../entries/sync")
    assert receiver.requests == []
