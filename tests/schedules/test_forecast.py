"""It is just past noon on 1 June."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedules.triggers.clock.timing import Timing
from tasks_app.models import Agent, Run
from tasks_app.spending import ledger
from tests.cli.conftest import horus  # noqa: F401
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.spending import usage_of


@pytest.fixture
def brief(time, operator):
    Agent.objects.create(name="helper", model="openai:gpt-5")
    return Plan(operator, name="brief", cron="@daily", timezone="UTC", agent="helper", prompt="Hi")


@pytest.fixture
def forecast(api, operator):
    return lambda plan: api(operator).get(f"/schedules/{plan.id}").json()["month_forecast_usd"]


def run_for(plan, cost, result=None):
    plan.run_now()
    (work,) = engine.start()
    if cost:
        ledger.record([usage_of(plan.owner, cost, run_id=work.run_id, schedule_id=plan.id)])
    engine.finish([work], result)


def test_it_is_what_is_spent_and_the_recent_average_for_each_slot_left(brief, forecast, horus):  # noqa: F811
    assert forecast(brief) is None
    run_for(brief, "0.3")
    run_for(brief, None)
    assert forecast(brief) == 4.65  # 0.30 + 29 * 0.15
    assert "month forecast $4.65" in " ".join(horus("schedule", "show", "brief").out.split())
    for _ in range(10):
        run_for(brief, "0.1")
    assert forecast(brief) == 4.2  # 1.30 + 29 * 0.10


@pytest.mark.parametrize(
    ("fields", "slots"),
    [
        ({"enabled": False}, 0),
        ({"cron": "@yearly"}, 0),
        ({"ends_at": "2026-06-04T00:00:00Z"}, 3),
        ({"starts_at": "2026-06-30T00:00:00Z"}, 1),
        ({"timezone": "Asia/Tokyo"}, 30),
        ({"cron": "@every 10d", "starts_at": "2026-05-30T00:00:00Z"}, 3),
        ({"cron": "* * * * * *"}, 29 * 86_400 + 12 * 3600 - 31),
    ],
)
def test_only_the_slots_left_in_the_utc_month_count(brief, forecast, fields, slots):
    run_for(brief, "1")
    brief.edit(**fields)
    assert forecast(brief) == 1 + slots


def test_slow_runs_leave_no_time_for_every_slot(brief, forecast):
    run_for(brief, "1")
    Run.objects.update(worked_ms=86_400_000)
    brief.edit(cron="* * * * *")
    assert forecast(brief) == 1 + 30


def test_retries_count_towards_their_slot(brief, forecast):
    brief.edit(max_attempts=2, cron="@weekly")
    run_for(brief, "1", FAILURE)
    run_for(brief, "1")
    assert forecast(brief) == 2 + 4 * 2


def test_a_handler_has_a_forecast_once_it_has_spent(time, operator, forecast):
    plan = Plan(operator, cron="@weekly", timezone="UTC")
    assert forecast(plan) == 0
    run_for(plan, "1")
    time.set("2026-07-01T00:00:00")
    assert forecast(plan) == 4


def test_a_page_takes_as_many_statements_as_one_schedule(brief, api, operator):
    client = api(operator)

    def statements():
        with CaptureQueriesContext(connection) as queries:
            assert all(each["month_forecast_usd"] for each in client.get("/schedules").json()["schedules"])
        return len(queries)

    run_for(brief, "1")
    statements()
    alone = statements()
    for _ in range(5):
        run_for(Plan(operator, agent="helper", prompt="Hi", daily_budget_usd=1), "1")
    assert statements() == alone


@pytest.mark.parametrize("cron", ["*/20 5,30 9-11 * * *", "0 */3 * * 1-5", "30 9 L * *", "0 0 * * *"])
@pytest.mark.parametrize("after", ["2026-06-01T09:30:20", "2026-06-27T23:59:59", "2026-06-30T07:05:01"])
def test_slots_are_counted_as_if_one_by_one(cron, after):
    timing, after = Timing(cron, "Europe/Oslo"), engine.at(after)
    for hours in (0.01, 2, 70):
        before = after + timedelta(hours=hours)
        slots = [slot for slot in timing.upcoming(after, 100) if slot < before]
        assert timing.estimate_slots(after, before) == len(slots)
