"""A download that is too much to parse fails by itself, and the worker goes on."""

import gzip
import sys

import psutil
import pytest

from tasks_app.targets.agent.web import readers
from tests.support.servers.model_server import Call, Say
from tests.support.waiting import wait_for
from tests.support.web_pages import HTML, news_page, unmarked

ENDLESS = "<table>" + "<tr><td>a<td>b" * 100_000


@pytest.fixture
def fetch(assistant, receiver):
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"])

    def fetch(*arguments):
        assistant.run(*(Call("fetch_url", {"url": receiver.url("/"), **each}) for each in arguments), Say())
        return assistant.server.requests[-1].tool_results

    return fetch


def processes():
    found = []
    for child in psutil.Process().children():
        try:
            found += [child] * ("reader_main" in " ".join(child.cmdline()))
        except psutil.Error:
            continue
    return found


def test_fetch_url_takes_offset_length_and_raw(fetch, receiver):
    receiver.script("/", (200, HTML, page := news_page()))
    text, later, part, raw, *refusals = fetch(
        {"offset": None},
        {"offset": "7"},
        {"offset": 7, "length": "5"},
        {"raw": True},
        {"offset": -1},
        {"raw": "very"},
    )
    assert unmarked(text)[7:] == unmarked(later) and unmarked(raw) == page
    assert unmarked(part) == "Flood"
    assert "whole number" in refusals[0] and "true or false" in refusals[1]
    assert len(processes()) == 1


def test_a_compressed_flood_is_cut(fetch, receiver):
    flood = gzip.compress(b"<p>Start</p><script>" + b" " * 50_000_000, 1)
    receiver.script("/", (200, HTML | {"Content-Encoding": "gzip"}, flood))
    (result,) = fetch({})
    assert unmarked(result) == "Start" and "first 5 MB" in result and not processes()


@pytest.mark.slow
def test_a_page_that_takes_too_long_is_killed(fetch, receiver, monkeypatch):
    monkeypatch.setattr(readers, "READ_SECONDS", 3)
    receiver.script("/", (200, HTML, ENDLESS))
    assert "took over 3 s" in fetch({})[0] and not processes()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
def test_a_page_that_takes_too_much_memory_is_reported(fetch, receiver, monkeypatch):
    monkeypatch.setattr(readers, "MEMORY_MEGABYTES", 128)
    receiver.script("/", (200, HTML, f"<base href='/{'x' * 100_000}/'>" + "<a href=a>a</a>" * 20_000))
    assert "128 MB of memory" in fetch({})[0]


@pytest.mark.slow
def test_other_runs_go_on_meanwhile_and_a_cancel_ends_the_reading(assistant, receiver):
    assistant.profile(fetch_networks=["127.0.0.1/32"])
    assistant.edit(watch=[receiver.url("/slow")])
    receiver.script("/slow", (200, HTML, ENDLESS))
    receiver.script("/quick", (200, HTML, "<p>Hello"))
    other = assistant.add_schedule("other", watch=[receiver.url("/quick")])
    slow = assistant.queue()
    assistant.worker.begin()
    (reader,) = wait_for(processes, 60)

    quick = assistant.client.post(f"/schedules/{other}/runs").json()
    assistant.worker.begin()
    wait_for(lambda: assistant.reread(quick)["status"] == "succeeded", 60)
    assert assistant.reread(slow)["status"] == "running"

    assistant.client.post(f"/tasks/{slow['task_id']}/cancel")
    assert assistant.outcome(slow)["status"] == "cancelled" and not reader.is_running()
