from decimal import Decimal

import pytest
from playwright.sync_api import expect

from horus.accounts.operations import create_account
from schedules.models import Schedule
from schedules.operations import run_now
from tests.browser.steps import add_agent, add_schedule, button, shows, work
from tests.support import engine
from tests.support.servers.model_server import Say


@pytest.fixture(autouse=True)
def agent(page, model_server):
    return add_agent(model_server)


def test_a_member_signs_in_and_creates_a_schedule_with_a_preview(page, owner, time, expected_errors):
    owner.set_password("a long password")
    owner.save()
    page.goto("/#/schedules/new")
    page.get_by_label("Name").fill("owner")
    page.get_by_label("Password").fill("a long password")
    page.keyboard.press("Enter")

    shows(page, "New schedule")
    page.get_by_label("Name").fill("Briefing")
    page.get_by_label("Prompt").fill("What is new?")
    page.get_by_label("Repeat").select_option("Every week")
    page.get_by_label("Day of the week").select_option("Friday")
    page.get_by_label("Time", exact=True).fill("07:30")
    page.get_by_label("Time zone").fill("Europe/Oslo")
    preview = page.get_by_role("status")
    expect(preview).to_contain_text("Friday")
    expect(preview.get_by_role("listitem").first).to_contain_text("5 Jun")
    expect(preview.get_by_role("listitem").first).to_contain_text("07:30")

    expected_errors.append("status of 400")
    page.get_by_label("Repeat").select_option("Custom")
    expression = page.get_by_label("Expression")
    expect(expression).to_have_value("30 7 * * 5")
    expression.fill("0 0 9 ? * 2-6")
    expect(preview).to_contain_text("write 'MON-FRI'")
    expression.fill("61 7 * * 5")
    expect(preview).to_contain_text("61")
    button(page, "Create schedule").click()
    expect(expression).to_have_attribute("aria-invalid", "true")
    expect(expression).to_be_focused()

    expression.fill("30 7 * * 5")
    page.get_by_text("Budget", exact=True).click()
    page.get_by_label("Limit for a month").fill("2.5")
    button(page, "Create schedule").dblclick()
    shows(page, "$0.00 of $2.50")
    saved = Schedule.objects.get()
    assert (saved.job.name, saved.cron, saved.timezone) == ("Briefing", "30 7 * * 5", "Europe/Oslo")
    assert (saved.job.deliver_to, saved.job.monthly_budget_usd) == (["email"], Decimal("2.5"))
    assert page.url.endswith(f"/#/schedules/{saved.id}")


def test_run_now_pause_edit_and_delete_by_keyboard_at_phone_width(page, sign_in, owner, worker):
    add_schedule(owner, "W" * 200, task="echo", payload={"stock": 3}, cron="5,35 8 * * *", jitter_secs=9)
    sign_in(owner)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto("/")

    def press(name):
        button(page, name).press("Enter")
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360

    press("Run now")
    work(page, worker)
    shows(page, "Succeeded")
    press("Pause")
    expect(button(page, "Resume")).to_be_focused()
    press("W" * 200)
    page.get_by_text("Output").press("Enter")
    shows(page, '"stock": 3')

    press("Edit")
    page.get_by_label("Name").fill("Stock")
    press("Save changes")
    expect(page.get_by_role("heading", name="Stock")).to_be_focused()
    saved = Schedule.objects.get()
    assert (saved.enabled, saved.cron, saved.jitter_secs) == (False, "5,35 8 * * *", 9)
    assert saved.job.payload == {"stock": 3}

    press("Delete")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press("Delete")
    assert Schedule.objects.exists()
    button(page.get_by_role("dialog"), "Delete").press("Enter")
    shows(page, "No schedules yet")
    assert not Schedule.objects.exists()


def test_a_schedule_admin_switches_to_the_tenant_and_pages_through_it(
    page, sign_in, manager, owner, outsider
):
    for number in range(20):
        add_schedule(owner, f"Report {number}")
    add_schedule(manager, "Own")
    add_schedule(outsider, "Foreign")
    sign_in(manager)
    page.goto("/")
    rows = page.get_by_role("listitem")
    expect(rows).to_contain_text(["Own"])

    button(page, "Everyone\N{RIGHT SINGLE QUOTATION MARK}s").click()
    expect(rows).to_have_count(20)
    expect(page.get_by_text("Foreign")).to_have_count(0)
    button(page, "Older").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(["owner · "])
    page.go_back()
    expect(rows).to_contain_text(["Own"])

    sign_in(owner)
    page.reload()
    expect(rows).to_have_count(20)
    expect(button(page, "Mine")).to_have_count(0)


def test_someone_who_may_not_schedule_is_not_offered_it(page, sign_in):
    sign_in(create_account({"name": "guest"}))
    page.goto("/#/schedules/new")
    shows(page, "No chats yet")
    assert "schedule" not in page.locator("body").inner_text().lower()


def test_skipped_slots_are_shown_with_their_reason(page, sign_in, owner, time, worker):
    add_schedule(owner, "Stock", task="echo", cron="@hourly", catch_up_policy="skip")
    time.advance(hours=3, minutes=10)
    engine.tick()
    sign_in(owner)
    page.goto("/")
    shows(page, "Skipped")
    button(page, "Stock").click()
    shows(page, "3 skipped: Horus was not running")


def test_a_metered_handler_shows_its_months_cost(page, owner, sign_in):
    add_schedule(owner, task="echo", meter="helper", monthly_budget_usd=5)
    sign_in(owner)
    page.goto("/#/schedules")

    shows(page, "$0.00 of $5.00")


def test_a_metered_handlers_run_shows_its_transcript(page, sign_in, worker, model_server):
    model_server.script("tiny", Say("From the **model**."))
    member = create_account({"name": "shop", "roles": ["member"]})
    run = run_now(member, add_schedule(member, task="ask-model", meter="helper").id)
    sign_in(member)
    page.goto(f"/#/runs/{run.pk}")
    work(page, worker)

    expect(page.locator(".message small strong")).to_have_text(["Prompt", "helper"])
    expect(page.locator(".bubble")).to_have_text([str(run.pk), "From the model."])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cron": None}, "Only by hand"),
        ({"paused_until": "2090-01-06T08:00:00Z"}, "Paused until Fri, 6 Jan 2090, 08:00"),
    ],
)
def test_an_edit_leaves_the_clock_and_the_pause_as_they_were(page, owner, sign_in, fields, words):
    before = add_schedule(owner, **fields)
    sign_in(owner)
    page.goto("/")
    shows(page, words)
    expect(page.get_by_text("Ended")).to_have_count(0)
    button(page, "Briefing").click()
    button(page, "Edit").click()
    page.get_by_label("Name").fill("News")
    button(page, "Save changes").click()
    expect(page.get_by_role("heading", name="News")).to_be_visible()
    shows(page, words)
    after = Schedule.objects.get()
    assert (after.cron, after.paused_until, after.webhook) == (
        before.cron,
        before.paused_until,
        before.webhook,
    )

    button(page, "Edit").click()
    page.get_by_label("On a clock").click()
    button(page, "Save changes").click()
    shows(page, "It has not run yet")
    assert Schedule.objects.get().cron == ("" if before.cron else "0 9 * * *")
