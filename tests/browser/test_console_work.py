import re
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from horus.core import clock, redis
from horus_server.console.formats import address
from schedules.models import Change, Schedule
from schedules.operations import run_now
from tasks_app.models import Agent, Conversation, Run, Task
from tasks_app.operations import cancel_task, create_one_off, delete_task
from tasks_app.operations.conversations import begin_chat
from tests.browser.accessibility import serious_violations
from tests.browser.steps import add_agent, add_schedule, button, fact, shows
from tests.support import engine
from tests.support.servers.model_server import Hang, RateLimit, Say
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def signed_in(sign_in, operator):
    sign_in(operator)


def test_signing_in_leads_to_the_dashboard_with_dates_in_the_browsers_zone(browser, live_server, operator):
    operator.set_password("correct horse")
    operator.save()
    due = (clock.now() + timedelta(days=2.5)).replace(second=0, microsecond=0)
    add_schedule(operator, task="echo", cron=f"{due:%M %H %d %m} *", timezone="UTC")
    with browser.new_context(base_url=live_server.url, timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.goto("/admin/login/")
        page.get_by_label("Name").fill("admin")
        page.get_by_label("Password").first.fill("correct horse")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Dashboard")
        local = due.astimezone(ZoneInfo("Asia/Tokyo"))
        expect(page.locator("time")).to_have_text(
            re.compile(f"{local:%a} {local.day} {local:%b.*, %H:%M} JST")
        )


def test_a_failure_is_retried_now_and_outlasts_its_task(page, operator, worker, receiver, expected_errors):
    receiver.script("/hook", 500)
    schedule = add_schedule(operator, handler_url=receiver.url(), max_attempts=2, retry_delay_secs=600)
    task = run_now(operator, schedule.id).task_id
    worker.drain()
    page.goto(address(Task, "change", task))
    shows(page, "Attempt 2 is due in 10 min.")
    button(page, "Retry now").click()
    shows(page, "Ready for a worker")
    page.goto(address(Schedule))
    page.get_by_label("Run now: Briefing").click()
    expect(page.get_by_text("A run of Briefing is already queued.", exact=True)).to_be_visible()

    page.goto(address(Task, "change", task))
    worker.drain()
    assert len(receiver.requests) == 2
    expected_errors.append("status of 404")
    delete_task(operator, task)
    shows(page, "This task is gone")
    page.goto("/admin/")
    shows(page, "The task that failed was deleted.")

    page.goto(address(Schedule, state="failing"))
    page.get_by_label("Pause: Briefing").click()
    page.goto(address(Schedule))
    page.get_by_label("Resume: Briefing").click()
    page.goto(address(Change))
    expect(page.locator("td.field-what")).to_have_text(["Resumed it", "Paused it", "Created it"])
    receiver.script("/hook", 200)
    run_now(operator, schedule.id)
    worker.drain()
    page.goto("/admin/")
    shows(page, "No active schedule is failing.")


def test_cancelling_ticked_tasks_counts_only_those_that_had_not_ended(page, operator):
    tasks = [create_one_off(operator, {"task": "echo"}) for _ in range(3)]
    cancel_task(operator, tasks[0].pk)
    page.goto(address(Task))
    page.locator("#action-toggle").check()
    page.locator("select[name=action]").select_option(label="Cancel")
    page.locator("button[name=index]").click()
    shows(page, "Cancelled 2 tasks.")
    shows(page, "Left 1 task unchanged. Ended already.")


def test_a_delivery_that_failed_for_good_is_on_the_dashboard(page, operator, worker, receiver):
    receiver.script("/inbox", 410, 200)
    run_now(
        operator, add_schedule(operator, handler_url=receiver.url(), deliver_to=[receiver.url("/inbox")]).id
    )
    receiver.script("/hook", (200, {}, b"News"))
    worker.drain()
    page.goto("/admin/")
    card = page.locator("section", has_text="Failed deliveries")
    expect(card).to_contain_text(re.compile(r"Briefing To http.*/inbox.*410", re.S))
    assert serious_violations(page) == []
    button(card, "Retry").click()
    shows(page, "Queued another attempt")
    worker.drain()
    page.goto("/admin/")
    expect(page.locator(".h-tiles a", has_text="Failed deliveries")).to_have_text("0Failed deliveries")


def test_an_agent_is_tested_and_a_conversation_follows_its_run(page, operator, worker, model_server):
    agent = add_agent(model_server)
    model_server.script("tiny", Say("Hello there."))
    page.goto(address(Agent, "change", agent.pk))
    button(page, "Test").click()
    shows(page, "The test waits for a worker.")
    worker.drain()
    expect(fact(page, "Answer")).to_have_text("Hello there.")
    expect(fact(page, "Per million tokens")).to_contain_text("$1,000.00 in")

    chat = begin_chat(operator, {"agent": "helper", "message": "Are you there?"})
    page.goto(address(Conversation, "change", chat.thread_id))
    worker.drain()
    expect(page.locator(".h-transcript > li")).to_contain_text(["Are you there?", "Hello there."])


def test_a_runs_page_shows_its_resumes_and_what_it_waits_for(page, operator, worker, model_server, settings):
    add_agent(model_server)
    model_server.script("tiny", Hang(), RateLimit(retry_after=600))
    run = run_now(operator, add_schedule(operator).id)
    worker.begin()
    wait_for(lambda: model_server.requests)
    worker.close()
    second = engine.Worker(settings.HORUS_CONCURRENCY)
    try:
        second.drain()
    finally:
        second.close()
        redis.client().flushall()
    page.goto(address(Run, "change", run.pk))
    shows(page, "Waiting for its provider's rate limit")
    shows(page, "Resumed 1 time")
    assert serious_violations(page) == []


def test_a_metered_handlers_run_has_its_input_a_transcript_and_a_cost(page, operator, worker, model_server):
    add_agent(model_server)
    model_server.script("tiny", Say("From the **handler**."))
    run = run_now(
        operator, add_schedule(operator, task="ask-model", meter="helper").id, {"input": {"order": 7}}
    )
    worker.drain()
    page.goto(address(Run, "change", run.pk))
    expect(page.locator(".h-transcript > li")).to_contain_text([str(run.pk), "From the handler."])
    expect(page.locator('h2:text-is("Input") + pre')).to_contain_text('"order": 7')
    expect(fact(page, "Cost")).to_have_text("$0.0100")
