"""Someone else edits a schedule while its form is open."""

import pytest
from playwright.sync_api import expect

from horus_server.console.formats import address
from schedules.models import Schedule
from schedules.operations import update_schedule
from tasks_app.targets.delivery.channels import create_channel
from tests.browser.steps import add_agent, add_schedule, button, shows


@pytest.fixture
def schedule(page, model_server, owner):
    add_agent(model_server)
    return add_schedule(owner, prompt="\nOne\nTwo", max_cost_usd=1.5, ends_at="2090-01-01T00:00:00Z")


def test_a_member_is_told_of_a_conflict_and_undoes_nothing_else(
    page, sign_in, owner, schedule, expected_errors
):
    create_channel({"name": "chat", "url": "json://127.0.0.1:9", "tenants": ["*"]})
    sign_in(owner)
    page.goto(f"/#/schedules/{schedule.id}/edit")
    page.get_by_label("Name").fill("Mine")
    page.get_by_label("Time", exact=True).fill("08:15")
    page.get_by_label("Send each result by email").check()
    theirs = {"name": "Theirs", "cron": "0 6 * * *", "prompt": "Other", "enabled": False}
    update_schedule(owner, schedule.id, theirs)

    button(page, "Save changes").click()
    expect(page.get_by_role("alert")).to_contain_text("someone else changed: Name, Repeat.")
    shows(page, "Someone else changed this to: Theirs")
    expect(page.get_by_label("Name")).to_have_value("Mine")
    assert Schedule.objects.get().job.name == "Theirs"

    def edit_just_before_the_save(route):
        if route.request.method == "PATCH" and not Schedule.objects.get().job.deliver_to:
            update_schedule(owner, schedule.id, {"deliver_to": ["chat"]})
        route.fallback()

    expected_errors.append("status of 412")
    page.route(f"**/api/schedules/{schedule.id}", edit_just_before_the_save)
    button(page, "Save changes").click()
    expect(page.get_by_role("heading", name="Mine")).to_be_visible()
    saved = Schedule.objects.get()
    assert (saved.cron, saved.enabled, saved.job.prompt) == ("15 8 * * *", False, "Other")
    assert saved.job.deliver_to == ["chat", "email"]


def test_the_console_takes_no_untouched_field_for_an_edit(page, sign_in, operator, schedule):
    sign_in(operator)
    page.goto(address(Schedule, "edit", schedule.id))
    page.get_by_label("Name").fill("Mine")
    theirs = {"name": "Theirs", "prompt": "Other", "enabled": False, "max_cost_usd": 2, "ends_at": None}
    update_schedule(operator, schedule.id, theirs)

    button(page, "Save").click()
    shows(page, "someone else changed: Name.")
    button(page, "Save").click()
    shows(page, "Saved Mine.")
    saved = Schedule.objects.get()
    assert (saved.job.prompt, saved.enabled, saved.job.max_cost_usd, saved.ends_at) == (
        "Other",
        False,
        2,
        None,
    )
