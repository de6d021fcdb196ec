"""The members' form asks when, what and who hears of it, and shows only what applies."""

import pytest
from playwright.sync_api import expect

from horus.accounts.operations import update_account
from schedules.models import Schedule
from tests.browser.accessibility import serious_violations
from tests.browser.steps import add_agent, add_schedule, button, shows


@pytest.fixture(autouse=True)
def agent(page, sign_in, owner, model_server):
    sign_in(owner)
    return add_agent(model_server)


def test_a_webhook_is_made_by_keyboard_and_its_secret_is_shown_once(page, owner, worker):
    page.goto("/#/schedules/new")
    expect(page.get_by_label("Prompt")).to_be_visible()
    assert page.locator("form.card").locator("input, select, textarea").filter(visible=True).count() == 12
    page.get_by_label("Name").focus()
    page.keyboard.type("Orders")
    for key in ("Tab", "Space", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.get_by_label("Repeat")).to_be_hidden()
    # Past the third box, the sender, the secret and a fold, to the kind.
    for _ in range(5):
        page.keyboard.press("Tab")
    page.keyboard.type("Handler")
    expect(page.get_by_label("Prompt")).to_be_hidden()
    assert serious_violations(page) == []
    button(page, "Create schedule").press("Enter")

    expect(page.get_by_role("heading", name="Give these to the sender")).to_be_focused()
    url, secret = (page.get_by_label(label).input_value() for label in ("Webhook address", "Secret"))
    headers = {"Authorization": f"Bearer {secret}"}
    saved = Schedule.objects.get()
    assert (saved.cron, saved.job.handler, url) == ("", "echo", saved.webhook_url)
    assert page.request.post(f"/api/hooks/{saved.id}", data={"order": 7}, headers=headers).status == 202
    button(page, "Done").click()
    shows(page, "Inputs waiting: 1")
    shows(page, "When its webhook is called")
    expect(page.get_by_label("Webhook address")).to_have_value(url)
    expect(page.get_by_label("Secret")).to_have_count(0)

    button(page, "Discard").click()
    button(page.get_by_role("dialog"), "Discard").click()
    shows(page, "Nothing needs your attention.")
    button(page, "Edit").click()
    page.get_by_label("Name").fill("New orders")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="New orders")).to_be_visible()
    assert Schedule.objects.get().webhook_secret == secret


def test_a_follower_with_folded_fields_in_the_accounts_zone(page, owner, expected_errors):
    expected_errors.append("status of 400")
    add_schedule(owner, "Export")
    update_account(owner, {"timezone": "Asia/Tokyo"})
    page.goto("/#/schedules/new")
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    page.get_by_label("Name").fill("Summary")
    page.get_by_label("After another schedule").check()
    page.get_by_label("Comes after").fill("Export")
    page.get_by_label("When that one").select_option("Fails")
    page.get_by_label("Prompt").fill("Summarise it.")
    page.get_by_text("Watched pages and memory").click()
    page.get_by_label("Pages and feeds to watch").fill("https://example.com/a\n\n https://example.com/b ")
    calendar = page.get_by_text("Pauses, days off and batches")
    calendar.click()
    page.get_by_label("Pause until").fill("2090-01-01T12:00")
    page.get_by_label("Days off", exact=True).fill("2090-01-02..2090-01-04")
    expect(page.get_by_role("status").get_by_role("listitem").first).to_contain_text("5 Jan 2090")
    page.get_by_label("Public holidays off").fill("Atlantis")
    calendar.click()
    button(page, "Create schedule").click()
    expect(page.get_by_label("Public holidays off")).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("JP\n")

    shows(page, "After Export fails")
    saved = Schedule.objects.get(job__name="Summary")
    assert saved.job.watch == ["https://example.com/a", "https://example.com/b"]
    assert (saved.holidays, saved.skip_dates) == ("JP", ["2090-01-02..2090-01-04"])
    for other in ("Export", "Summary"):
        button(page.locator(".chain"), other).click()
        expect(page.get_by_role("heading", name=other)).to_be_visible()


def test_a_callback_is_offered_to_whoever_may_call_one(page, owner):
    update_account(owner, {"callback_prefixes": ["https://shop.example/cron"], "email": ""})
    page.goto("/#/schedules/new")
    page.get_by_label("Name").fill("Tidy")
    page.get_by_label("It runs").select_option("Callback")
    page.get_by_label("URL", exact=True).fill("https://shop.example/cron/tidy")
    expect(page.get_by_label("Send each result by email")).to_be_disabled()
    button(page, "Create schedule").click()
    shows(page, "It has not run yet")
    job = Schedule.objects.get().job
    assert (job.handler_url, job.agent, job.deliver_to) == ("https://shop.example/cron/tidy", None, None)
