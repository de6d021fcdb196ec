import io
from decimal import Decimal

import pytest
from django.core.management import call_command
from django.db.models import Sum

from horus.accounts.operations import update_account, update_tenant
from tasks_app.models import Conversation, Reservation, Task, Usage
from tests.support import engine
from tests.support.servers.model_server import Call, Fail, Hang, Say
from tests.support.spending import assert_totals_match_the_ledger

# At $1,000 a million, a hundred tokens cost ten cents.
DIME = {"input_tokens": 1, "output_tokens": 100}


@pytest.fixture
def priced(time, assistant):
    assistant.profile(input_price=0, output_price=1000, max_output_tokens=100)
    assistant.script(Say(**DIME))
    return assistant


def spent():
    return Usage.objects.aggregate(cost=Sum("cost_usd", default=0))["cost"]


def fire(time, assistant, **delta):
    time.advance(**delta)
    engine.tick()
    assistant.worker.drain()


@pytest.mark.parametrize("holder", ["schedule", "account", "tenant"])
@pytest.mark.parametrize(("period", "lifts_at"), [("daily", "2026-06-02"), ("monthly", "2026-07-01")])
def test_a_spent_budget_skips_slots_alerts_once_and_lifts(
    time, priced, operator, receiver, holder, period, lifts_at
):
    priced.edit(cron="@hourly", alert_to=[receiver.url()])
    budget = {f"{period}_budget_usd": 0.2}
    {
        "schedule": lambda: priced.edit(**budget),
        "account": lambda: update_account(operator, budget),
        "tenant": lambda: update_tenant(operator.tenant, budget),
    }[holder]()

    for _ in range(5):
        fire(time, priced, hours=1)
    assert len(priced.server.requests) == Conversation.objects.count() == 2
    skipped = priced.client.get(f"/tasks/{Task.objects.get(reason='budget').pk}").json()
    assert (skipped["missed_slots"], skipped["budget_lifts_at"]) == (3, f"{lifts_at}T00:00:00Z")
    assert skipped["budget"].startswith(f"{period} budget of the {holder}")
    (alert,) = receiver.requests
    assert f"The {period} budget of the {holder}" in alert.json["text"]
    assert priced.edit()["month_cost_usd"] == 0.2
    assert "is spent" in priced.run()["error"]

    time.set(f"{lifts_at}T00:00:00")
    fire(time, priced, seconds=1)
    assert len(priced.server.requests) == 3
    assert [request.json["event"] for request in receiver.requests] == ["alert", "recovery"]
    assert_totals_match_the_ledger()


def test_a_skip_names_the_budget_that_lifts_last_and_another_budget_begins_another_record(
    time, priced, operator
):
    priced.edit(cron="@hourly", daily_budget_usd=0, timezone="UTC")
    fire(time, priced, hours=1)
    update_tenant(operator.tenant, {"monthly_budget_usd": 0})
    fire(time, priced, hours=1)
    fire(time, priced, hours=1)
    by_hand = priced.run()

    call_command("schedule", "runs", "brief", stdout=(printed := io.StringIO()))

    *_, later, earlier = printed.getvalue().splitlines()
    assert earlier.endswith(
        "1 slot (the daily budget of the schedule brief, which lifts Tue 2026-06-02 00:00:00 UTC)"
    )
    assert "2 slots" in later and "monthly budget of the tenant default, which lifts Wed 2026-07-01" in later
    assert (
        priced.client.get(f"/tasks/{by_hand['task_id']}").json()["budget"]
        == "monthly budget of the tenant default"
    )


def test_following_up_a_scheduled_run_counts_towards_the_schedules_budget(time, priced):
    def follow_up():
        path = f"/conversations/{first['thread_id']}/messages"
        return priced.outcome(priced.client.post(path, {"message": "Go on."}).json())

    priced.edit(daily_budget_usd=0.3)
    first = priced.run()
    assert follow_up()["status"] == "succeeded"
    priced.script(Say(input_tokens=0, output_tokens=0))
    assert follow_up()["status"] == "succeeded"

    (budget,) = priced.edit()["budgets"]
    assert (budget["spent_usd"], budget["written_off_usd"]) == (0.2, 0.1)
    assert [row["schedule"] for row in priced.client.get("/usage").json()["usage"]] == ["brief"]
    assert "daily budget of the schedule brief" in follow_up()["error"]
    assert "daily budget of the schedule brief" in priced.run()["error"]


def test_a_runs_limit_stops_it_spans_a_pause_and_is_not_retried(priced):
    priced.profile(tools=["ask_human"])
    priced.edit(max_cost_usd=0.25, max_attempts=3, retry_delay_secs=0)
    run = priced.run(Call("ask_human", {"question": "More?"}, **DIME), Call("more", **DIME))
    run = priced.answer(run, answer="Yes")
    assert run["error"] == "The cost limit of one run, $0.25, is spent." and spent() == Decimal("0.3")
    assert Task.objects.get().status == "error"


def test_calls_that_only_others_reservations_block_wait_their_turn(priced, operator):
    priced.profile(max_output_tokens=1000)
    update_tenant(operator.tenant, {"daily_budget_usd": 1})
    priced.script(Say(delay=0.1, **DIME))
    for _ in range(3):
        priced.client.post("/tasks", {"agent": "helper", "prompt": "Hi"})
    priced.worker.drain()

    first, second, third = (request.time for request in priced.server.requests)
    assert min(second - first, third - second) >= 0.1
    assert spent() == Decimal("0.3") and not Reservation.objects.exists()


def test_a_call_that_was_never_answered_counts_as_spent_but_a_refused_one_does_not(priced):
    priced.edit(daily_budget_usd=0.1, timeout_secs=2)
    assert "answered 500" in priced.run(Fail(500))["error"]
    assert "Timed out" in priced.run(Hang())["error"]
    assert "is spent" in priced.run(Say())["error"]


def test_a_model_without_a_price_is_refused_under_a_budget(priced):
    priced.edit(max_cost_usd=1)
    priced.profile(fallbacks=[{"model": "spare", "base_url": priced.server.openai_url}])
    assert "price of spare is not known" in priced.run()["error"]
    priced.profile(fallbacks=[], input_price=None, output_price=None)
    assert "horus agent edit helper --input-price" in priced.run()["error"]
    assert not priced.server.requests


def test_an_answer_has_a_greatest_length_under_a_budget(priced):
    priced.profile(max_output_tokens=None)
    priced.edit(monthly_budget_usd=100)
    priced.run()
    assert priced.server.requests[0].body["max_tokens"] == 8192


def test_a_chat_is_held_to_its_accounts_budget(priced, api, owner):
    update_account(owner, {"daily_budget_usd": 0})
    priced.client = api(owner)
    run = priced.outcome(priced.client.post("/conversations", {"agent": "helper", "message": "Hi"}).json())
    assert (
        priced.transcript(run) == [("user", "Hi"), ("error", run["error"])]
        and "$0.00, is spent" in run["error"]
    )


def test_calls_that_report_no_usage_count_towards_the_limit_of_their_run(assistant):
    assistant.profile(input_price=0, output_price=5, max_output_tokens=2000)
    assistant.edit(max_cost_usd=0.02)

    run = assistant.run(Call("nosuch", input_tokens=0, output_tokens=0))

    assert len(assistant.server.requests) == 2
    assert "$0.02 reserved for calls whose cost was never reported" in run["error"]
