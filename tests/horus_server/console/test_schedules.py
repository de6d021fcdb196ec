import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus.accounts.operations import update_account
from horus_server.console import viewer_zone
from horus_server.console.admin.schedules import chain, health
from horus_server.console.admin.schedules.filters import ScheduleStates
from horus_server.console.formats import address
from schedules.models import Schedule
from schedules.operations import create_schedule
from tasks_app.leases import heartbeats
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent, Role, RunStatus
from tasks_app.targets.agent.profiles import create_agent
from tests.horus_server.console.rows import send_back
from tests.horus_server.console.troubled import add_troubled
from tests.support import engine
from tests.support.plans import Plan

HOOK, OTHER = "https://hooks.example/a", "https://hooks.example/b"
SHOP = "https://shop.example/cron"


def notices(console, plan):
    return " ".join(
        words for _, words in console.get(address(Schedule, "change", plan.id)).context["notices"]
    )


def edit(console, plan, **typed):
    return send_back(console, console.get(address(Schedule, "edit", plan.id)), **typed)


def test_all_is_well_only_while_a_beat_fires_and_the_next_run_is_a_date_in_the_viewers_zone(
    console, operator, time
):
    plan = Plan(operator, cron="0 23 1 1 *", starts_at="2090-01-01T00:00:00Z", timezone="UTC")
    assert notices(console, plan).startswith("No beat is alive.")
    heartbeats.register(Role.BEAT, [heartbeats.FIRING])
    console.cookies[viewer_zone.COOKIE] = "Asia/Tokyo"
    assert re.match("All is well.*>Mon 2 Jan 2090, 08:00 JST<", notices(console, plan))
    assert ">Mon 2 Jan 2090, 08:00 JST<" in console.get(address(Schedule)).text


def test_a_failed_delivery_is_flagged_until_its_destination_works_or_is_replaced(console, operator):
    plan = Plan(operator, cron=None, deliver_to=[HOOK])

    def is_flagged_after(delivery):
        plan.run_now()
        engine.finish(engine.start(), Result(RunStatus.SUCCEEDED, output="Done."))
        if delivery:
            engine.finish(engine.start(), delivery)
        return f"Not delivered to {HOOK}: <q>Gone.</q>" in notices(console, plan)

    gone, sent = Result.failure("Gone.", retryable=False), Result(RunStatus.SUCCEEDED)
    assert [is_flagged_after(each) for each in (gone, sent, gone, None)] == [True, False, True, True]
    engine.finish(engine.start(), gone)
    plan.edit(deliver_to=[OTHER])
    assert not is_flagged_after(sent)


def test_each_tab_holds_the_schedules_whose_state_it_names(console, operator, shop):
    for fields in ({}, {"cron": None}, {"enabled": False}, {"ends_at": "2020-01-01T00:00:00Z"}):
        Plan(operator, **fields)
    Plan(operator, ends_at="2020-01-01T00:00:00Z", webhook="token")
    Plan(shop, handler_url=SHOP)
    update_account(shop, {"active": False})
    tabs = {tab: console.get(address(Schedule, state=tab)).context["cl"] for tab in ScheduleStates.states}
    counts = {"active": 3, "paused": 1, "owner inactive": 1, "ended": 1}
    for tab, listing in tabs.items():
        assert [health.state(each) for each in listing.result_list] == [tab] * counts.get(tab, 0)


def test_troubles_take_no_more_queries_for_more_schedules(console, operator):
    def count():
        with CaptureQueriesContext(connection) as queries:
            assert "out of budget" in console.get(address(Schedule)).text
        return len(queries)

    add_troubled(operator, "first")
    before = count()
    add_troubled(operator, "second")
    assert count() == before


def test_a_chain_calls_no_troubled_schedule_active(console, operator):
    Plan(operator, name="leader", cron=None, deliver_to=[HOOK]).run_now()
    engine.finish(engine.start(), Result(RunStatus.SUCCEEDED, output="Done."))
    engine.finish(engine.start(), Result.failure("Gone.", retryable=False))
    follower = Plan(operator, cron=None, after="leader")
    members = console.get(address(Schedule, "change", follower.id)).context["chain"]["members"]
    assert [flag for _, flag, _ in members] == ["not delivered", "active"]


def test_a_backfill_is_offered_only_where_it_would_be_taken(console, operator, owner):
    create_agent({"name": "helper", "model": "openai:tiny", "tenants": ["*"]})

    def is_offered(account, name, **fields):
        brief = {"name": name, "cron": "@daily", "agent": "helper", "prompt": "Report."}
        page = console.get(address(Schedule, "change", create_schedule(account, brief | fields).pk))
        return "Backfill" in [button.label for button in page.context["buttons"]]

    assert is_offered(operator, "plain")
    assert not is_offered(owner, "a person's")
    assert not is_offered(operator, "unclocked", cron=None)
    assert not is_offered(operator, "watching", watch=["https://news.example/feed"])


def test_leaders_are_offered_from_the_owners_own_and_only_a_few_at_a_time(
    console, operator, shop, monkeypatch
):
    monkeypatch.setattr(chain, "NAMES_OFFERED", 2)
    Plan(operator, name="mine")
    edited, *_ = [Plan(shop, name=name, handler_url=SHOP) for name in "abcdefg"]
    assert console.post(address(Schedule, "leaders", schedule=edited.id), {"after": "e\0"}).json() == [
        *"efbc"
    ]
    assert console.post(address(Schedule, "leaders", schedule="")).json() == ["mine"]


def test_a_secret_that_an_edit_generates_is_neither_shown_nor_replaced_when_it_is_sent_again(
    console, operator
):
    plan = Plan(operator)
    opened = console.get(address(Schedule, "edit", plan.id))
    shown = send_back(console, opened, webhook="standard").text
    secret = plan.row.webhook_secret
    assert secret in shown
    assert secret not in send_back(console, opened, webhook="standard").text + edit(console, plan).text
    assert plan.row.webhook_secret == secret


def test_a_stale_form_leaves_triggers_that_others_changed_and_warns_before_removing_one(console, operator):
    plan = Plan(operator, webhook="token")
    opened = console.get(address(Schedule, "edit", plan.id))
    plan.edit(cron=None, webhook="github")
    refused = send_back(console, opened, name="mine", webhook=None)
    assert list(refused.context["form"].errors) == ["__all__", "webhook"]
    send_back(console, opened, name="mine")
    assert (str(plan.row), plan.row.cron, plan.row.webhook) == ("mine", "", "github")


@pytest.mark.parametrize(
    ("stored", "typed", "limits"),
    [
        ({}, {}, (300, 1)),
        ({}, {"timeout_secs": 60, "max_attempts": 3}, (60, 3)),
        ({"timeout_secs": 9, "max_attempts": None}, {}, (9, None)),
        ({"timeout_secs": 9, "max_attempts": None}, {"timeout_secs": "", "max_attempts": ""}, (300, 1)),
    ],
)
def test_a_change_of_kind_saves_the_limits_that_the_form_shows(console, operator, stored, typed, limits):
    Agent.objects.create(name="helper", model="openai:tiny")
    plan = Plan(operator, handler_url=HOOK, **stored)
    saved = edit(console, plan, kind="agent", agent="helper", prompt="Report.", daily_budget_usd=1, **typed)
    assert (plan.row.job.timeout_secs, plan.row.job.max_attempts) == limits
    assert "is unpriced" in str(list(saved.context["messages"])[-1])
