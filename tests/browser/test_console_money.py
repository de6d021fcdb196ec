import csv
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from horus.accounts.models import Account, Tenant
from horus.accounts.operations import update_tenant
from horus_server.console.formats import address
from schedules.models import Schedule
from schedules.operations import run_now
from tasks_app.models import Agent, Conversation, Reservation, Task, Usage
from tasks_app.operations import cancel_task
from tasks_app.operations.conversations import send_message
from tests.browser.accessibility import serious_violations
from tests.browser.steps import add_agent, add_schedule, button, fact, link, shows
from tests.support.servers.model_server import Hang, Say
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def signed_in(sign_in, operator):
    sign_in(operator)


def test_a_write_off_that_uses_up_a_budget_is_shown_and_released(page, operator, worker, model_server):
    add_agent(model_server, output_price=1000, max_output_tokens=1000)
    model_server.script("tiny", Say("Fine."), Hang(), Say("Fine again."))
    update_tenant(operator.tenant, {"monthly_budget_usd": "0.50"})
    schedule = add_schedule(operator)
    run_now(operator, schedule.id)
    worker.drain()
    hanging = run_now(operator, schedule.id)
    worker.begin()
    wait_for(lambda: len(model_server.requests) == 2)
    reserved = f"${Reservation.objects.get().cost_usd:.2f}"

    page.goto("/admin/budgets/")
    expect(fact(page, "Reserved")).to_have_text(reserved)
    behind = run_now(operator, add_schedule(operator, "Behind").id)
    worker.begin()
    page.goto(address(Task, "change", behind.task_id))
    shows(page, "Waiting for room under a budget")
    cancel_task(operator, behind.task_id)
    cancel_task(operator, hanging.task_id)
    worker.wait()
    run_now(operator, schedule.id)
    worker.drain()
    page.goto(address(Task, "change", Task.objects.get(reason="budget").pk))
    shows(page, "The monthly budget of the tenant default was used up. It lifts on ")
    page.goto(address(Schedule, "change", schedule.pk))
    expect(link(page, f"the {reserved} written off")).to_be_visible()
    page.goto(address(Tenant))
    shows(page, f"{reserved} written off")

    page.goto("/admin/")
    shows(page, "used up")
    expect(page.locator(".h-budgets dd")).to_contain_text(["$0.0150", reserved, "$0.00", "$", ":"])
    assert serious_violations(page) == []
    link(page, reserved).click()
    button(page, "Release").click()
    shows(page, f"Released {reserved}.")
    page.goto("/admin/")
    expect(page.locator(".h-budgets")).to_have_count(0)
    run = run_now(operator, schedule.id)
    worker.drain()
    run.refresh_from_db()
    assert run.output == "Fine again."


def test_usage_keeps_namesakes_apart_counts_follow_ups_and_downloads(
    page, operator, owner, worker, model_server
):
    add_agent(model_server)
    model_server.script("tiny", Say("Fine."))
    for account in (operator, owner):
        run_now(account, add_schedule(account, monthly_budget_usd=5).id)
    worker.drain()
    send_message(owner, Conversation.objects.get(owner=owner).pk, {"message": "And then?"})
    worker.drain()

    page.goto("/admin/budgets/")
    expect(fact(page.locator(".h-budgets li", has_text="owner"), "Spent")).to_have_text("$0.0200")
    page.goto(address(Usage))
    rows = page.locator(".h-usage tbody tr")
    expect(rows).to_contain_text(["Briefingowner 2 20 10 $0.0200", "Briefingadmin 1 10 5 $0.0100"])
    expect(page.locator(".h-chart").get_by_role("img", name="$0.0300")).to_be_visible()
    assert serious_violations(page) == []

    page.get_by_label("By").first.focus()
    for keys in ("ow", "mo"):
        page.keyboard.type(keys)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(rows).to_contain_text(["ownertiny", "admintiny"])
    with page.expect_download() as download:
        link(page, "Download CSV").click()
    lines = csv.DictReader(download.value.path().read_text().splitlines())
    costs = {(line["owner"], line["model"]): Decimal(line["cost_usd"]) for line in lines}
    assert costs == {("owner", "tiny"): Decimal("0.02"), ("admin", "tiny"): Decimal("0.01")}
    link(page, "owner").click()
    shows(page, "Owner: owner")
    expect(rows).to_have_count(1)


def test_an_unpriced_agent_says_so_and_a_budget_over_it_warns(page, operator, worker, model_server):
    agent = add_agent(model_server, input_price=None, output_price=None)
    model_server.script("tiny", Say("Fine."))
    task = run_now(operator, add_schedule(operator).id).task_id
    worker.drain()
    for screen in (address(Task, "change", task), address(Usage), address(Account), address(Agent)):
        page.goto(screen)
        shows(page, "Unpriced")
        expect(page.locator("#content")).not_to_contain_text("$0.00")
    page.goto(address(Account, "edit", operator.pk))
    page.get_by_label("Daily budget").fill("5")
    page.keyboard.press("Enter")
    shows(page, f"The agent {agent.name} is unpriced, so under a budget its model calls are refused.")
