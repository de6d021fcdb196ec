"""The members' page says what is wrong with a schedule, and what has been spent."""

import csv
from datetime import timedelta
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from horus.accounts.operations import update_account, update_tenant
from horus.core import clock
from schedules.models import Schedule
from schedules.operations import delete_schedule, run_now
from schedules.suspension import suspend
from tasks_app.lifecycle.work import Result
from tasks_app.models import Conversation, Reservation, Run
from tasks_app.operations.conversations import begin_chat
from tasks_app.spending import ledger
from tests.browser.accessibility import overflows, serious_violations
from tests.browser.steps import add_agent, add_schedule, button, fact, shows
from tests.support import engine
from tests.support.servers.model_server import Call, Say
from tests.support.spending import reserve_for, usage_of

MARKUP = '<img src="https://tracker.example/a.png"><script>window.ran = 1</script>'


@pytest.fixture(autouse=True)
def signed_in(sign_in, owner):
    sign_in(owner)


def is_sound(page):
    """On a phone in the dark, and on a desk in the light."""
    for width, scheme in ((390, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == [] and not overflows(page)
    expect(page.locator("main").locator("img, script")).to_have_count(0)
    return True


def test_a_question_and_a_failed_delivery_are_flagged_and_a_run_shows_its_input(
    page, operator, sign_in, worker, model_server, receiver, expected_errors
):
    sign_in(operator)
    add_agent(model_server, tools=["ask_human"])
    model_server.script("tiny", Call("ask_human", {"question": f"Which? {MARKUP}"}))
    receiver.script("/hook", (410, {}, MARKUP.encode()))
    schedule = add_schedule(
        operator, deliver_to=[receiver.url()], cron="0 7 6 1 *", starts_at="2090-01-01T00:00Z"
    )
    add_schedule(operator, MARKUP, after="Briefing")
    run = run_now(operator, schedule.id, {"input": MARKUP})
    worker.drain()
    Run.objects.filter(pk=run.pk).update(resumes=2)

    for address in ("/", f"/#/schedules/{schedule.id}"):
        page.goto(address)
        expect(page.locator(".trouble")).to_contain_text(
            [f"Which? {MARKUP}", f"A message to {receiver.url()} could not be delivered"]
        )
        shows(page, "Fri, 6 Jan 2090, 07:00")
        assert is_sound(page)
    page.locator(".run .link").click()
    expect(fact(page, "Input")).to_have_text(MARKUP)
    shows(page, "Resumed 2")
    assert is_sound(page)

    Run.objects.filter(pk=run.pk).update(status="queued", waiting_for="provider")
    page.goto(f"/#/runs/{run.pk}")
    shows(page, "Waiting for the model")
    expected_errors.append("status of 404")
    delete_schedule(operator, schedule.id)
    expect(page.get_by_role("alert")).to_have_text("There is no such run. It may have been deleted.")
    expect(button(page, "Stop")).to_be_hidden()
    expect(fact(page, "Input")).to_be_hidden()


def test_a_write_off_that_uses_up_a_budget_is_told_apart_wherever_it_binds(page, owner, worker, model_server):
    add_agent(model_server)
    model_server.script("tiny", Say("Fine."))
    update_tenant(owner.tenant, {"monthly_budget_usd": "0.50"})
    update_account(owner, {"daily_budget_usd": "2"})
    schedule = add_schedule(owner, cron="@hourly", monthly_budget_usd=5)
    run_now(owner, schedule.id)
    worker.drain()
    ledger.write_off(Reservation.objects.filter(pk=reserve_for(owner, "0.49").pk))
    ledger.record([usage_of(owner, "3", created_at=clock.now() - timedelta(days=40))])
    slot = clock.now().replace(minute=0, second=0, microsecond=0)
    Schedule.objects.update(next_run_at=slot, wake_at=slot)
    engine.tick()
    worker.drain()
    sums = ["$0.01", "$0.49", "$0.00", " 1 "]

    page.goto(f"/#/schedules/{schedule.id}")
    expect(page.locator(".trouble")).to_contain_text("The monthly budget of the tenant default is used up.")
    shows(page, "1 skipped: the monthly budget of the tenant default was used up until")
    expect(page.locator(".budget", has_text="tenant").locator("dd")).to_contain_text(sums)
    expect(fact(page, "Month\N{RIGHT SINGLE QUOTATION MARK}s forecast")).to_contain_text("$")

    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".budget strong")).to_contain_text(
        ["account owner", "tenant default", "schedule Briefing"]
    )
    expect(page.locator(".budget", has_text="Used up").locator("dd")).to_contain_text(sums)
    expect(page.get_by_role("img", name="$0.01")).to_be_visible()
    assert is_sound(page)
    page.get_by_label("Group by").select_option("Model")
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    (line,) = csv.DictReader(download.value.path().read_text().splitlines())
    assert (line["model"], float(line["cost_usd"])) == ("tiny", 0.01)


def test_an_unpriced_agent_never_reads_as_free_and_a_budget_over_it_warns(page, owner, worker, model_server):
    add_agent(model_server, input_price=None, output_price=None)
    model_server.script("tiny", Say("Fine."))
    schedule = add_schedule(owner)
    run_now(owner, schedule.id)
    worker.drain()
    for screen in ("usage", "schedules", f"schedules/{schedule.id}"):
        page.goto(f"/#/{screen}")
        shows(page, "Unpriced")
        expect(page.get_by_text("$0.00")).to_have_count(0)
    button(page, "Edit").click()
    page.get_by_text("Budget", exact=True).click()
    page.get_by_label("Limit for a day").fill("5")
    page.keyboard.press("Enter")
    shows(page, "The agent helper is unpriced, so under a budget its model calls are refused.")


def test_a_failure_and_a_refusal_to_resume_are_in_words(page, owner, model_server, expected_errors):
    expected_errors.append("status of 400")
    agent = add_agent(model_server)
    schedule = add_schedule(owner, max_attempts=1)
    run_now(owner, schedule.id)
    engine.work(Result.failure("No answer came."))
    agent.active = False
    agent.save()
    suspend({schedule.id: "Its agent is inactive."}, clock.now())
    page.goto("/")
    expect(page.locator(".trouble")).to_contain_text(["Its agent is inactive.", "failed.No answer came."])
    button(page, "Resume").click()
    expect(page.get_by_role("alert")).to_contain_text("helper")
    assert page.get_by_role("alert").inner_text().startswith("It cannot be resumed yet.")
    assert not Schedule.objects.get().enabled


def test_usage_says_when_it_has_left_calls_or_groups_out(page, sign_in, owner, monkeypatch):
    monkeypatch.setattr("tasks_app.spending.usage.OVERVIEW_CALLS", 2)
    monkeypatch.setattr("tasks_app.spending.usage.OVERVIEW_GROUPS", 1)
    ledger.record([usage_of(owner, cost, schedule_id=uuid4()) for cost in ("4", "2", "1")])
    sign_in(owner)
    page.goto("/#/usage")

    expect(page.get_by_text("Only the latest calls are counted here")).to_be_visible()
    expect(page.get_by_text("The table shows the first groups.")).to_be_visible()
    expect(page.locator(".totals")).to_contain_text("$3.00")


def test_usage_keeps_two_owners_namesakes_apart(page, sign_in, owner, manager, model_server):
    add_agent(model_server)
    costs = {owner: "0.5", manager: "0.25"}
    ledger.record([usage_of(each, cost, schedule_id=add_schedule(each).id) for each, cost in costs.items()])
    sign_in(manager)
    page.goto("/#/usage")
    expect(page.get_by_role("rowheader")).to_have_text(["Briefing · owner", "Briefing"])
    page.get_by_label("Group by").select_option("Owner")
    expect(page.get_by_role("rowheader")).to_have_text(["owner", "manager"])


def test_a_member_sets_their_zone_and_deletes_a_chat(page, owner, model_server, expected_errors):
    # The page may be asking for the chat as it is deleted.
    expected_errors += ["status of 400", "status of 404"]
    add_agent(model_server)
    begin_chat(owner, {"agent": "helper", "message": "A secret"})
    page.goto("/#/chats")
    button(page, "Use UTC").click()
    expect(button(page, "Use UTC")).to_have_count(0)
    page.get_by_role("link", name="A secret").click()
    expect(button(page, "Delete")).to_be_visible()
    assert serious_violations(page) == []
    button(page, "Delete").click()
    button(page.get_by_role("dialog"), "Delete").click()
    shows(page, "No chats yet")
    assert not Conversation.objects.exists()
    assert serious_violations(page) == []

    page.get_by_role("link", name="owner").click()
    zone = page.get_by_label("Time zone")
    expect(zone).to_have_value("UTC")
    zone.fill("Mars/Olympus")
    zone.press("Enter")
    expect(zone).to_have_attribute("aria-invalid", "true")
    assert serious_violations(page) == []
    zone.fill("Europe/Oslo")
    zone.press("Enter")
    shows(page, "Saved.")
    owner.refresh_from_db()
    assert owner.timezone == "Europe/Oslo"
