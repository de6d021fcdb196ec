"""From a member's request to the message that it leads to, and back by its link."""

import re
from datetime import timedelta
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from horus.accounts.operations import update_account
from schedules.operations import run_now
from tasks_app.models import Run
from tasks_app.operations.conversations import send_message
from tasks_app.targets.delivery.channels import create_channel
from tests.browser.accessibility import overflows, serious_violations
from tests.browser.steps import add_agent, add_schedule, button, shows, work
from tests.support import engine
from tests.support.servers.chat_services import Chat
from tests.support.servers.model_server import Call, Say

MARKUP = "<img src=x> Tea"
WIDE = "|Northwesterly" * 6 + "|\n" + "|-" * 6 + "|\n\n```\n" + "A line\n" * 60 + "```"


@pytest.fixture(autouse=True)
def on_a_phone(page, sign_in, owner):
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(owner)


def test_a_reminder_is_listed_removed_or_mailed_once_with_a_link_to_itself(
    page, owner, schedule_tools, time, worker, model_server, mailbox, settings, live_server
):
    settings.HORUS_PUBLIC_URL = live_server.url
    update_account(owner, {"timezone": "Asia/Tokyo"})
    add_agent(model_server, tools=["schedule_create"])
    tomorrow = f"{time.now.date() + timedelta(days=1)}"
    calls = [
        Call("schedule_create", {"name": name, "prompt": "Remind me.", "run_at": f"{tomorrow}T{hour}:00"})
        for name, hour in (("Dentist", "09"), (MARKUP, "10"))
    ]
    model_server.script("tiny", *calls, Say("Both are set."), Say(f"Call the **dentist**.\n\n{WIDE}"))
    page.goto("/#/chats")
    page.get_by_label("Message").fill("Remind me tomorrow at 9, and at 10.")
    button(page, "Start chat").click()
    work(page, worker)

    page.get_by_role("link", name="Schedules").click()
    reminders = page.locator(".reminders li")
    # The browser is in UTC.
    expect(reminders).to_contain_text([re.compile("Dentist.*00:00"), re.compile(f"{MARKUP}.*01:00")])
    assert serious_violations(page) == [] and not overflows(page)
    button(reminders.last, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(reminders).to_have_count(1)

    for days in (2, 366):
        time.advance(days=days)
        engine.tick()
        worker.drain()
    (mail,) = mailbox.messages
    assert mail["Subject"] == "Dentist" and mailbox.recipients == ["owner@example.com"]
    page.goto("about:blank")
    page.set_content(mail.get_body(["html"]).get_content())
    expect(page.locator("strong")).to_have_text("dentist")
    page.get_by_role("link", name="Open in Horus").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Dentist")
    expect(page.locator(".markdown strong")).to_have_text("dentist")
    assert serious_violations(page) == [] and not overflows(page)


def test_an_admin_reads_a_colleagues_report_but_not_the_follow_up(
    page, owner, manager, sign_in, worker, model_server
):
    add_agent(model_server)
    model_server.script("tiny", Say("The report."), Say("A private reply."))
    run_now(owner, add_schedule(owner).id)
    worker.drain()
    thread = Run.objects.get().thread_id
    send_message(owner, thread, {"message": "A private question."})
    worker.drain()
    page.goto(f"/#/conversations/{thread}")
    expect(page.locator(".bubble")).to_have_count(4)

    sign_in(manager)
    page.reload()
    expect(page.locator(".bubble")).to_have_text(["What is new?", "The report."])


def test_a_long_report_is_split_and_a_services_refusal_is_shown_by_name(
    page, owner, worker, model_server, receiver, monkeypatch
):
    monkeypatch.setattr("tasks_app.targets.delivery.outbox.ATTEMPTS", 1)
    chat = Chat("telegram", receiver, monkeypatch)
    create_channel({"name": "family", "url": chat.url, "tenants": ["*"]})
    add_agent(model_server)
    model_server.script("tiny", Say("word " * 1000))
    schedule = add_schedule(owner, deliver_to=["family"])
    run_now(owner, schedule.id)
    worker.drain()
    assert [message.count("word") > 0 for message in chat.messages] == [True, True]

    chat.refuse(400, {"description": "Bad Request: chat not found"})
    run_now(owner, schedule.id)
    worker.drain()
    page.goto("/")
    shows(page, "A message to family could not be delivered")
    expect(page.locator(".trouble")).to_contain_text("chat not found")
    assert not re.search("telegramsecret|[0-9a-f]{8}-", page.locator(".trouble").inner_text())


def test_what_is_gone_is_not_named_by_its_id(page, expected_errors):
    expected_errors.append("status of 404")
    for noun in ("schedule", "run", "conversation"):
        page.goto(f"/#/{noun}s/{uuid4()}")
        expect(page.get_by_role("alert")).to_have_text(f"There is no such {noun}. It may have been deleted.")
