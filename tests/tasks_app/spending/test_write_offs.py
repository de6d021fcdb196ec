from uuid import uuid4

import pytest

from horus.accounts.operations import update_account, update_tenant
from tasks_app.models import Reservation
from tasks_app.spending import budgets, ledger
from tests.cli.conftest import horus  # noqa: F401
from tests.support.plans import Plan
from tests.support.servers.model_server import Hang, Say
from tests.support.spending import assert_totals_match_the_ledger, reserve_for, usage_of
from tests.support.waiting import wait_for


def sums(budget):
    return [budget[f"{name}_usd"] for name in ("limit", "spent", "reserved", "written_off")]


@pytest.mark.parametrize("upkeep", [ledger.write_off_abandoned, lambda: None], ids=["totalled", "not yet"])
def test_a_stopped_call_shows_as_written_off_until_an_operator_releases_it(time, assistant, operator, upkeep):
    def tenants():
        (budget,) = assistant.client.get(f"/schedules/{assistant.id}").json()["budgets"]
        return budget

    assistant.profile(input_price=0, output_price=1000, max_output_tokens=480)
    update_tenant(operator.tenant, {"daily_budget_usd": 0.5})
    assistant.run(Say(output_tokens=20))
    assistant.script(Hang())
    run = assistant.queue()
    assistant.worker.begin()
    wait_for(lambda: len(assistant.server.requests) == 2)
    upkeep()
    assert sums(tenants()) == [0.5, 0.02, 0.48, 0]
    assert assistant.client.post("/write-offs/release", {"tenant": "default"}).json()["released"] == 0

    assistant.client.post(f"/tasks/{run['task_id']}/cancel")
    assistant.worker.drain()
    upkeep()

    budget = tenants()
    assert sums(budget) == [0.5, 0.02, 0, 0.48]
    assert [budget[name] for name in ("holder", "name", "period")] == ["tenant", "default", "daily"]
    assert "$0.02 of known cost, and a write-off of $0.48" in assistant.run(Say())["error"]
    (listed,) = assistant.client.get("/write-offs").json()["write_offs"]
    assert (listed["run_id"], listed["account"], listed["cost_usd"]) == (run["id"], "admin", 0.48)

    released = assistant.client.post("/write-offs/release", {"id": listed["id"]}).json()

    assert released == {"released": 1, "released_usd": 0.48} and sums(tenants()) == [0.5, 0.02, 0, 0]
    assert assistant.run(Say())["status"] == "succeeded"
    assert_totals_match_the_ledger()


def test_a_late_answer_replaces_its_write_off(time, owner, api):
    update_account(owner, {"monthly_budget_usd": 1})
    budgets.forfeit((lost := reserve_for(owner)).pk)
    ledger.record([usage_of(owner, id=lost.pk, run_id=lost.run_id)])
    (budget,) = api(owner).get(f"/schedules/{Plan(owner, cron='@daily').id}").json()["budgets"]
    assert sums(budget) == [1, 0.25, 0, 0] and budget["lifts_at"] == "2026-07-01T00:00:00Z"


def test_a_schedule_admin_is_not_shown_what_a_colleagues_account_spends(api, owner, manager, operator):
    update_account(owner, {"daily_budget_usd": 1})
    update_tenant(owner.tenant, {"daily_budget_usd": 2})
    path = f"/schedules/{Plan(owner, cron='@daily').id}"

    def holders(viewer):
        return [budget["holder"] for budget in api(viewer).get(path).json()["budgets"]]

    assert holders(owner) == holders(operator) == ["account", "tenant"] and holders(manager) == ["tenant"]


@pytest.mark.parametrize("field", ["id", "run_id", "schedule_id", "account", "tenant"])
def test_only_the_chosen_write_offs_are_listed_and_released(api, operator, owner, outsider, field):
    kept, chosen = (reserve_for(account, schedule_id=uuid4()) for account in (owner, outsider))
    value = str(getattr(chosen, field, None) or {"account": "outsider", "tenant": "elsewhere"}[field])

    listed = api(operator).get(f"/write-offs?limit=5&{field}={value}").json()["write_offs"]
    api(operator).post("/write-offs/release", {field: value})

    assert [row["id"] for row in listed] == [str(chosen.pk)] and Reservation.objects.get() == kept


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "Name a write-off"),
        ([], "Expected a JSON object"),
        ({"tenant": ""}, "may not be blank"),
        ({"tenant": None}, "may not be null"),
        ({"tenant": "nowhere"}, "There is no tenant named nowhere"),
        ({"owner": "owner"}, "Unknown field"),
        ({"id": "1"}, "valid UUID"),
    ],
)
def test_an_unclear_release_is_refused(api, operator, owner, body, cause):
    reserve_for(owner)
    answer = api(operator).post("/write-offs/release", body)
    assert answer.status_code == 400 and cause in answer.json()["detail"] and Reservation.objects.exists()


def test_commands_show_the_sums_beside_each_budget_and_release_write_offs(horus, time, operator):  # noqa: F811
    horus("agent", "create", "helper", "--model", "openai:gpt-5")
    id = Plan(operator, name="brief", agent="helper", prompt="Hi", daily_budget_usd=1).id
    horus("account", "edit", "admin", "--daily-budget", "2")
    horus("tenant", "edit", "default", "--monthly-budget", "3")
    ledger.record([usage_of(operator, schedule_id=id)])
    lost = reserve_for(operator, schedule_id=id)
    apart = "($0.25 spent, $0.00 reserved, $0.50 written off)"

    page = " ".join(horus("schedule", "show", "brief").out.split())
    for budget in ("daily budget $1.00", "account's daily budget $2.00", "tenant's monthly budget $3.00"):
        assert f"{budget} {apart}" in page
    for command in ("account list", "account show admin", "tenant list"):
        assert apart in horus(*command.split()).out
    assert sums(horus.json("account", "show", "admin")["budgets"][0]) == [2, 0.25, 0, 0.5]
    assert sums(horus.json("tenant", "list")["tenants"][0]["budgets"][0]) == [3, 0.25, 0, 0.5]
    assert str(lost.pk) in horus("budget", "write-offs", "--tenant", "default").out
    assert horus.json("budget", "write-offs")["write_offs"][0]["schedule_id"] == str(id)

    assert horus.refused("budget", "release", "--account", "x") == "--account: There is no account named x."
    assert horus("budget", "release", "--account", "admin").out == "Released 1 write-off, $0.50.\n"
    assert "$0.00 written off" in horus("tenant", "list").out
