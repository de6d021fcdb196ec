import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from horus.accounts import keys, rights
from horus.accounts.models import Account, ApiKey, Erasure, Tenant
from horus.accounts.operations import named
from horus_server.console.formats import address
from schedules.erasure import removal
from schedules.models import Schedule
from tasks_app.models import Secret, Subscription
from tests.browser.accessibility import serious_violations
from tests.browser.steps import add_schedule, button, fact, link, shows


@pytest.fixture(autouse=True)
def signed_in(sign_in, operator):
    sign_in(operator)


def type_into(page, label, *keys):
    """Each is typed, with Tab between them. Enter then sends the form."""
    page.get_by_label(label).first.focus()
    page.keyboard.press("Control+A")
    for number, text in enumerate(keys):
        if number:
            page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Enter")


def test_a_customer_is_set_up_by_keyboard_and_then_erased(page, expected_errors):
    page.goto(address(Tenant, "add"))
    type_into(page, "Name", "acme", "", "25")
    shows(page, "Created acme.")
    page.goto(address(Group, "add"))
    type_into(page, "Name", "analyst", "", " ")
    shows(page, "Created analyst.")
    page.goto(address(Account, "add"))
    page.get_by_label("Roles").fill("analyst")
    type_into(page, "Name", "ann", "", "ac", "ann@example.com", "Europe/Rome")
    expect(fact(page, "Tenant")).to_have_text("acme")
    expect(fact(page, "Time zone")).to_have_text("Europe/Rome")
    shows(page, "$25.00 monthly")
    assert rights.can_schedule(named("ann"))

    page.goto(address(Secret, "add"))
    type_into(page, "Tenant", "ac", "PROVIDER_KEY", "two\nlines", "")
    link(page, "Replace value").click()
    assert Secret.objects.get(tenant__name="acme").value == "two\nlines" and "lines" not in page.inner_text(
        "#main"
    )

    page.goto(address(Tenant, "deactivate", named("ann").tenant_id))
    button(page, "Deactivate").press("Enter")
    shows(page, "The tenant acme is inactive.")
    link(page, "Erase").press("Enter")
    page.wait_for_url("**/erase/")
    expect(page.locator(".h-prose li")).to_contain_text(["1 account", "1 secret", "Its usage"])
    type_into(page, "Type acme to confirm", "acne")
    shows(page, "That is not its name.")
    assert serious_violations(page) == [] and not Erasure.objects.exists()
    type_into(page, "Type acme to confirm", "acme")
    expect(fact(page, "State")).to_have_text("erasing")
    expected_errors.append("status of 404")
    list(removal.batches(Erasure.objects.get()))
    shows(page, "This tenant is gone")
    assert not Secret.objects.exists()


def test_a_person_is_deactivated_and_their_schedules_are_handed_over(page, owner, teammate):
    keys.issue(owner)
    add_schedule(owner, task="echo")
    page.goto(address(Account, "change", owner.pk))
    link(page, "Deactivate").click()
    expect(page.locator(".h-prose li")).to_contain_text(["1 API key", "1 schedule", "Nothing is deleted"])
    button(page, "Deactivate").click()
    shows(page, "The account owner is inactive.")
    page.goto("/admin/")
    shows(page, "Nothing is due to fire.")
    page.go_back()
    button(page, "Activate").click()
    expect(fact(page, "State")).to_have_text("active")

    link(page, "Erase").click()
    page.get_by_label("Its schedules").select_option("teammate")
    type_into(page, "Type owner to confirm", "owner")
    shows(page, "The schedule Briefing cannot be handed over.")
    page.get_by_label("Its schedules").select_option("admin")
    button(page, "Erase for good").click()
    shows(page, "Erasing owner. Its schedules go to admin, paused.")
    page.goto("about:blank")
    list(removal.batches(Erasure.objects.get()))
    assert list(Schedule.objects.values_list("job__owner__name", "enabled")) == [("admin", False)]


def test_reloading_a_page_that_shows_a_secret_makes_no_second_one(page, shop, receiver):
    page.goto(address(Account, "change", shop.pk))
    link(page, "Issue key").click()
    button(page, "Issue key").click()
    assert keys.find(page.inner_text(".h-secret")).account == shop
    page.reload()
    shows(page, "This API key was made already.")
    assert ApiKey.objects.count() == 1

    page.goto(address(Subscription, "add"))
    page.get_by_label("run.paused").uncheck()
    assert serious_violations(page) == []
    type_into(page, "URL", receiver.url("/events?token=abc"))
    secret = page.inner_text(".h-secret")
    page.reload()
    expect(fact(page, "URL")).to_have_text(receiver.url("/events?***"))
    stored = Subscription.objects.get()
    assert (stored.secret, "run.paused" in stored.types) == (secret, False) and secret not in page.content()
    link(page, "Delete").click()
    button(page, "Delete").click()
    shows(page, "No subscriptions yet")
