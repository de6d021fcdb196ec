"""The console's screens for schedules."""

import pytest
from playwright.sync_api import expect

from horus.accounts.operations import update_account
from horus_server import demo
from horus_server.console.formats import address
from schedules.models import InboxItem, Schedule
from schedules.operations import update_schedule
from schedules.suspension import suspend
from tasks_app.models import Task
from tests.browser.accessibility import overflows, serious_violations
from tests.browser.steps import add_agent, add_schedule, button, fact, link, shows
from tests.horus_server.console.troubled import add_troubled
from tests.support import engine

HOSTILE = '<img src="https://tracker.example/a.png" onerror="window.ran = 1"><script>window.ran = 1</script>'


@pytest.fixture(autouse=True)
def signed_in(sign_in, operator):
    sign_in(operator)


def asked(page):
    return page.locator(".h-form [name]:visible").evaluate_all("(all) => all.map((field) => field.name)")


def test_the_form_asks_only_what_applies_and_shows_a_webhooks_secret_once(page, operator, client):
    add_schedule(operator, "export", task="echo")
    page.goto(address(Schedule, "add"))
    expect(page.locator("#preview")).to_contain_text("Type an expression")
    assert asked(page) == ["name", "cron", "timezone", "kind", "agent", "prompt", "deliver_to", "alert_to"]

    page.get_by_label("Expression").fill("0 9 24-28 12 *")
    page.get_by_text("Pause and days off").click()
    page.get_by_label("Paused until").fill("2090-01-01T00:00")
    page.get_by_label("Days off").fill("2090-12-24")
    page.get_by_label("Holidays").fill("DE")
    expect(page.locator("#preview li")).to_contain_text(["27 Dec 2090", "28 Dec 2090", "24 Dec 2091"])
    page.get_by_label("Paused until").clear()
    page.get_by_text("Pause and days off").click()

    # From the name to the three boxes, and on to the webhook's fields, by keyboard.
    page.get_by_label("Name").fill("orders")
    for key in ("Tab", "Tab", "Space", "Tab", "Space", "Tab", "Space", "Tab", "B", "Tab", "Tab", "e"):
        page.keyboard.press(key)
    expect(page.locator("#leaders option")).to_have_text(["export"])
    page.keyboard.type("xport")
    page.get_by_label("Kind").select_option("task")
    assert asked(page)[1:-2] == ["webhook", "webhook_secret", "after", "after_on", "kind", "task", "payload"]
    page.locator("#id_task").select_option("echo")
    page.get_by_label("Name").press("Enter")

    page.wait_for_url("**/change/")
    url, secret = page.inner_text(".h-address"), page.inner_text(".h-secret")
    page.reload()
    expect(fact(page, "When")).to_have_text("When its webhook is called, and after export succeeds")
    expect(page.locator(".h-chain li")).to_contain_text(["export", "orders"])
    assert secret not in page.content() and page.inner_text(".h-address") == url
    bearer = {"Authorization": f"Bearer {secret}"}
    assert client.post(url, {"order": 7}, "application/json", headers=bearer).status_code == 202

    link(page, "Discard them").click()
    shows(page, "1 waiting input")
    button(page, "Discard inputs").click()
    shows(page, "Discarded 1 input.")
    assert not InboxItem.objects.exists()


def test_an_edit_swaps_a_trigger_and_takes_the_new_kinds_limits(page, operator):
    schedule = add_schedule(operator, "sync", handler_url="https://shop.example/cron", webhook="token")
    page.goto(address(Schedule, "edit", schedule.pk))
    page.get_by_text("Limits and retries").click()
    expect(page.get_by_label("Timeout")).to_have_attribute("placeholder", "60")
    page.get_by_label("Kind").select_option("task")
    page.locator("#id_task").select_option("echo")
    expect(page.get_by_label("Timeout")).to_have_attribute("placeholder", "300")
    page.get_by_label("By webhook").uncheck()
    page.get_by_label("Expression").clear()
    button(page, "Save").click()
    expect(page.locator("[data-field=cron]").first).to_contain_text('required while "On a clock" is ticked')
    expect(page.get_by_label("By webhook")).not_to_be_checked()

    page.get_by_label("On a clock").uncheck()
    button(page, "Save").click()
    expect(fact(page, "When")).to_have_text("Only by hand")
    expect(fact(page, "Patience")).to_contain_text("3 attempts of up to 300 s")


def test_an_edit_of_a_demo_schedule_outlasts_a_restart(page, operator, settings, live_server, monkeypatch):
    monkeypatch.setattr(demo, "_receiving", False)
    settings.HORUS_LISTENING_URL = live_server.url
    demo.install(operator)
    page.goto(address(Schedule, "edit", Schedule.objects.get(job__name="demo-callback").pk))
    page.get_by_label("Expression").fill("0 6 * * *")
    button(page, "Save").click()
    expect(fact(page, "When")).to_contain_text("06:00")

    # What `serve` does as it starts: with the demo, and then without.
    for start in (demo.install, demo.remove):
        start(operator)
        page.reload()
        expect(fact(page, "When")).to_contain_text("06:00")


def test_a_run_with_an_input_and_a_backfill_that_is_counted_followed_and_cancelled(page, operator):
    schedule = add_schedule(operator, "export", task="echo")
    page.goto(address(Schedule, "change", schedule.pk))
    link(page, "Run with input").press("Enter")
    page.wait_for_url("**/input/")
    # Past the menu, then by its button and the trail to the field.
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type('{"order": 7}')
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    shows(page, "Queued a run of export.")
    assert [work.input for work in engine.work()] == [{"order": 7}]

    link(page, "Backfill").click()
    page.get_by_label("From").fill("2026-01-01T00:00")
    page.get_by_label("To (UTC)").fill("2026-01-31T00:00")
    button(page, "Count the slots").press("Enter")
    shows(page, "30 slots would run.")
    # Another range is counted again before it can start.
    page.get_by_label("To (UTC)").fill("2026-01-04T00:00")
    button(page, "Start backfill").click()
    shows(page, "3 slots would run.")
    button(page, "Start backfill").click()
    shows(page, "0 of 3 slots done")
    engine.work()
    shows(page, "1 of 3 slots done")
    button(page, "Cancel backfill").click()
    expect(page.locator(".h-backfill .h-badge")).to_have_text("cancelled")
    assert engine.work() == [] and Task.objects.filter(trigger="backfill").count() == 1


def test_an_inactive_owners_schedule_does_not_look_live_and_cannot_be_resumed(page, owner, model_server):
    add_agent(model_server)
    schedule = add_schedule(owner)
    update_account(owner, {"active": False})
    page.goto(address(Schedule))
    expect(page.locator("#result_list .h-badge")).to_have_text(["owner inactive"])
    expect(page.locator("#result_list time")).to_have_count(0)
    expect(page.locator(".h-tabs a")).to_contain_text(["Active 0", "Owner inactive 1"])

    suspend({schedule.pk: owner.why_inactive}, schedule.job.created_at)
    page.goto(address(Schedule, "change", schedule.pk))
    shows(page, "This schedule will not run.")
    button(page, "Resume").click()
    shows(page, f"It cannot be resumed yet. The account {owner.name} is inactive.")
    expect(fact(page, "State")).to_have_text("suspended")


def test_every_trouble_is_told_as_text_on_a_phone_in_the_dark(page, operator):
    schedule = add_troubled(operator, HOSTILE)
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")

    def visit(*where):
        page.goto(address(Schedule, *where))
        assert "<script>" in page.text_content("#main") and page.evaluate("() => window.ran") is None
        assert serious_violations(page) == [] and not overflows(page)

    visit("edit", schedule.pk)
    visit("change", schedule.pk)
    told = ["Failing:", "Out of budget:", "Waiting for a person:", "Not delivered", "3 inputs waiting"]
    expect(page.locator("#live > .h-notice")).to_contain_text(told)
    expect(page.locator('h2:text-is("Stored state") + pre')).to_contain_text("window.ran")
    expect(fact(page, "Month's forecast")).to_contain_text("$")
    update_schedule(operator, schedule.pk, {"daily_budget_usd": 5})
    visit()
    flags = ["paused", "failing", "needs answer", "not delivered", "3 inputs waiting"]
    expect(page.locator("#result_list .h-badge")).to_have_text(flags)
    shows(page, "Sun 1 Jan 2090, 00:00 UTC")
