import pytest

from horus.accounts.operations import update_tenant
from tests.cli.conftest import horus  # noqa: F401
from tests.schedules.files.conftest import file  # noqa: F401

WARNING = "The agent local is unpriced"
BRIEF = {"name": "brief", "cron": "@daily", "agent": "local", "prompt": "Hi"}


@pytest.fixture
def command(horus):  # noqa: F811
    horus("agent", "create", "local", "--model", "tiny", "--base-url", "http://127.0.0.1:1/v1")
    horus("agent", "create", "known", "--model", "openai:gpt-5")
    return lambda line: horus(*line.split())


def test_a_schedule_is_unpriced_while_its_agent_or_a_call_of_this_month_is(time, assistant):
    def shown():
        schedule = assistant.edit()
        return schedule["unpriced"], schedule["month_cost_usd"], schedule["month_forecast_usd"]

    assert shown() == (True, 0, None)
    assistant.run()
    assistant.profile(input_price=0, output_price=0)
    assert shown() == (True, 0, None)
    time.set("2026-07-01T00:00:00")
    assistant.run()
    assert shown() == (False, 0, 0)


@pytest.mark.parametrize("budget", ["max_cost_usd", "daily_budget_usd", "monthly_budget_usd"])
def test_saving_a_budget_for_an_unpriced_agent_warns(command, api, operator, budget):
    created = api(operator).post("/schedules", BRIEF).json()

    def warnings(**changes):
        return api(operator).patch(f"/schedules/{created['id']}", changes).json()["warnings"]

    (warning,) = warnings(**{budget: 1})
    assert WARNING in warning and "price for tiny" in warning
    assert created["warnings"] == warnings(agent="known") == []


def test_a_budget_of_the_tenant_warns_too_and_so_does_a_meter(command, api, operator):
    update_tenant(operator.tenant, {"daily_budget_usd": 1})
    metered = {"name": "own", "cron": "@daily", "task": "echo", "meter": "local"}
    for fields in (BRIEF, metered):
        assert WARNING in api(operator).post("/schedules", fields).json()["warnings"][0]


def test_commands_say_unpriced_and_warn_of_each_budget(command):
    assert WARNING not in command("schedule create brief --cron @daily --agent local --prompt Hi").err
    assert "spent this month unpriced" in " ".join(command("schedule show brief").out.split())
    assert "unpriced yes" in " ".join(command("agent show local").out.split())
    for line in (
        "schedule edit brief --daily-budget 1",
        "account edit admin --daily-budget 1",
        "account create ann --daily-budget 1",
        "tenant edit default --daily-budget 1",
        "agent edit local --model smaller",
    ):
        (warning,) = (each for each in command(line).err.splitlines() if each.startswith("Warning"))
        assert WARNING in warning, line
    assert WARNING not in command("account create bob --tenant elsewhere --daily-budget 1").err
    assert command("agent edit local --input-price 0 --output-price 0").err == ""


def test_applying_a_budget_for_an_unpriced_agent_warns(command, file):  # noqa: F811
    for limit in (1, 2):
        printed = file.write(schedules=[BRIEF | {"daily_budget_usd": limit}]).apply()
        assert WARNING in printed.out + printed.err
