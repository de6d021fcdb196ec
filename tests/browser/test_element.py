"""<horus-schedules> on the page of examples/element, which is served from another origin."""

import os
import sys

import pytest
from django.test.testcases import LiveServerThread
from playwright.sync_api import expect

from horus.accounts import keys
from tasks_app.models import Run
from tests.browser.steps import add_agent, add_schedule, button, shows, work
from tests.support.deployment import ROOT, Process
from tests.support.servers.model_server import Say


@pytest.fixture
def horus_url(page, origins):
    """pytest-django's server hands out static files itself, without the headers that Horus gives them."""
    server = LiveServerThread("127.0.0.1", static_handler=lambda application: application)
    server.daemon = True
    server.start()
    server.is_ready.wait()
    origins.add(url := f"http://127.0.0.1:{server.port}")
    yield url
    server.terminate()


@pytest.fixture
def host_url(horus_url, origins, owner, tmp_path):
    env = os.environ | {"HORUS_URL": horus_url, "HORUS_KEY": keys.issue(owner), "PORT": "0"}
    host = Process([sys.executable, ROOT / "examples/element/host.py"], env, tmp_path / "host.log")
    origins.add(url := host.expect(r"Open (\S+)\n")[1])
    yield url
    host.stop()


def test_a_host_relabels_it_and_hears_of_conversations(page, host_url, settings, worker, model_server):
    settings.CORS_ALLOWED_ORIGINS = [host_url]
    add_agent(model_server)
    model_server.script("tiny", Say("All **quiet**."))
    page.goto(host_url)
    shows(page, "No routines yet")
    button(page, "New routine").click()
    page.get_by_label("Name").fill("Briefing")
    page.get_by_label("Prompt").fill("What is new?")
    page.get_by_label("Send each result by email").uncheck()
    button(page, "Create schedule").click()
    button(page, "Run now").click()
    work(page, worker)
    shows(page, "Succeeded")

    page.evaluate(
        """() => addEventListener("horus-open-conversation", (event) => {
            event.preventDefault();
            window.opened = event.detail;
        }, {once: true})"""
    )
    button(page, "Read conversation").click()
    run = Run.objects.get()
    ids = {"conversationId": run.thread_id, "runId": run.pk, "scheduleId": run.job_id}
    assert page.evaluate("() => window.opened") == {name: str(id) for name, id in ids.items()}
    shows(page, f"The host was told of conversation {run.thread_id}")
    expect(page.locator("horus-schedules")).to_have_attribute("route", str(run.job_id))

    button(page, "Read conversation").click()
    expect(page.locator(".markdown strong")).to_have_text("quiet")


def test_an_origin_that_is_not_listed_reads_nothing(page, host_url, expected_errors):
    expected_errors += ["blocked by CORS policy", "ERR_FAILED"]
    page.goto(host_url)
    expect(page.get_by_role("alert")).to_contain_text("Horus cannot be reached.")


def test_it_recovers_from_refused_tokens_without_a_reload(page, host_url, settings, owner, expected_errors):
    settings.CORS_ALLOWED_ORIGINS = [host_url]
    expected_errors.append("status of 401")
    add_schedule(owner, task="echo")
    page.clock.install()
    page.goto(host_url)
    element = page.locator("horus-schedules")
    for route, content in (("", "Briefing"), ("new", "Who hears of it")):
        element.evaluate(
            """(element, route) => {
                window.token = () => "expired";
                element.credentials = (why) => window.token(why);
                element.setAttribute("route", route);
            }""",
            route,
        )
        shows(page, "You are signed out.")
        # As a host that keeps its token until it hears of a refusal.
        page.evaluate(
            "(key) => { window.token = (why) => (why?.refused ? key : 'expired') }", keys.issue(owner)
        )
        page.clock.fast_forward(10_000)
        shows(page, content)
        expect(page.get_by_role("alert")).to_have_count(0)
    # A request that was still under way would meet the settings of no test.
    expect(page.locator(".preview li").first).to_be_visible()
