"""Two windows show one question, and the agent asks another before the second window replies."""

import pytest
from playwright.sync_api import expect

from horus_server.console.formats import address
from schedules.operations import run_now
from tasks_app.models import Conversation, Run
from tests.browser.steps import add_agent, add_schedule, button, shows
from tests.support.servers.model_server import Call, Say


@pytest.fixture
def pause(page, sign_in, operator, model_server, worker, expected_errors):
    """`pause(*replies)` runs an agent until its first question."""
    sign_in(operator)
    expected_errors.append("status of 409")
    tools = {"tools": ["ask_human", "fetch_url"], "needs_approval": ["fetch_url"]}
    add_agent(model_server, **tools, fetch_networks=["127.0.0.1/32"])

    def pause(*replies):
        model_server.script("tiny", *replies, Say("Done."))
        run_now(operator, add_schedule(operator).id)
        worker.drain()
        return Run.objects.get()

    return pause


def two_windows(page, url):
    """Their timers stand still, so neither catches up by itself."""
    page.context.clock.install(time=0)
    page.context.clock.pause_at(3600)
    windows = page, page.context.new_page()
    for window in windows:
        window.goto(url)
    return windows


@pytest.mark.parametrize("screen", ["members", "console"])
def test_a_window_left_open_cannot_approve_a_later_call(page, pause, worker, receiver, screen):
    run = pause(*(Call("fetch_url", {"url": receiver.url(path)}) for path in ("/pay/10", "/pay/9000")))
    url, question = {
        "members": (f"/#/conversations/{run.thread_id}", ".asking"),
        "console": (address(Conversation, "change", run.thread_id), ".h-question"),
    }[screen]
    first, second = two_windows(page, url)
    expect(second.locator(question)).to_contain_text("/pay/10")
    button(first, "Approve").click()
    expect(first.locator("body")).to_contain_text("Approved by admin", use_inner_text=False)
    worker.drain()

    button(second, "Approve").click()
    shows(second, "the agent has asked something else.")
    expect(second.locator(question)).to_contain_text("/pay/9000")
    worker.drain()
    assert [request.path for request in receiver.requests] == ["/pay/10"]

    button(second, "Deny").click()
    expect(second.locator("body")).to_contain_text("Denied by admin")


def test_a_late_answer_is_kept_in_its_box_and_an_old_link_says_so(page, pause, worker):
    run = pause(*(Call("ask_human", {"question": text}) for text in ("Which city?", "Which day?")))
    link = f"/?question={run.question_id}#/conversations/{run.thread_id}"
    first, second = two_windows(page, link)
    second.get_by_label("Your answer").fill("Lima")
    expect(second.get_by_text("no longer open")).to_have_count(0)
    first.get_by_label("Your answer").fill("Oslo")
    button(first, "Send answer").click()
    shows(first, "Queued")
    worker.drain()

    button(second, "Send answer").click()
    expect(second.locator(".asking")).to_contain_text("Which day?")
    expect(second.get_by_label("Your answer")).to_have_value("Lima")
    assert Run.objects.get().answer is None

    first.goto(link)
    shows(first, "The question in that message is no longer open.")
    expect(first.locator(".asking")).to_contain_text("Which day?")
