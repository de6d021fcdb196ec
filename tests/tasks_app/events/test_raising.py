"""Which changes raise which events, and for whom."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from horus.accounts.models import Account, Tenant
from schedules.suspension import suspend
from tasks_app import lifecycle, operations, pruning
from tasks_app.events import raising
from tasks_app.leases import expiry, heartbeats
from tasks_app.lifecycle.work import Result
from tasks_app.models import Kind, Process, Role, Run, RunStatus, SentEvent, SkipReason, Task
from tasks_app.operations import conversations
from tasks_app.operations.subscriptions import create_subscription
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.servers.model_server import Call, Say

QUESTION = Result(RunStatus.PAUSED, question="Go on?", awaiting="answer")


def start():
    """Everything but the events themselves."""
    lease = heartbeats.register(Role.WORKER, Kind.values)
    kinds = (Kind.AGENT, Kind.HTTP, Kind.TASK)
    return [work for kind in kinds for work in lifecycle.start(engine.ready_runs(kind), kind, lease)]


def types(bodies):
    return [body["type"] for body in bodies]


def test_an_event_says_whose_task_ended_and_how(time, subscription, owner, queued):
    plan = Plan(owner, name="digest", cron="0 13 * * *", metadata={"user": "42"})
    time.set("2026-06-01T13:00:00")
    engine.tick()
    engine.finish(start(), Result(RunStatus.SUCCEEDED, {"sent": 3}))

    (event,), run = queued(), plan.runs.get()
    assert (event["type"], event["created_at"]) == ("task.completed", "2026-06-01T13:00:00Z")
    assert event["data"] == {
        "task_id": str(run.task_id),
        "run_id": str(run.pk),
        "schedule_id": str(plan.id),
        "name": "digest",
        "owner": "owner",
        "tenant": "default",
        "metadata": {"user": "42"},
        "output": {"sent": 3},
        "trigger": "cron",
        "slot": "2026-06-01T13:00:00Z",
        "attempt": 1,
        "trial": False,
        **dict.fromkeys(("error", "usage", "thread_id", "outcome", "reason")),
    }


def fail_twice(task, time):
    for _ in range(2):
        engine.finish(start(), FAILURE)


def lose_the_worker_twice(task, time):
    for _ in range(2):
        start()
        Process.objects.all().delete()
        expiry.interrupt_lost_runs()


def cancel_while_queued(task, time):
    for _ in range(2):
        operations.cancel_task(task.owner, task.pk)


def cancel_while_running(task, time):
    works = start()
    operations.cancel_task(task.owner, task.pk)
    engine.finish(works, FAILURE)


def refuse_its_owner(task, time):
    engine.finish(start(), Result.skipped(SkipReason.SUSPENDED, "It may not."))


def let_its_question_lapse(task, time):
    engine.finish(start(), QUESTION)
    time.advance(days=8)
    pruning.expire_questions(time.now)


def delete_while_running(task, time):
    works = start()
    operations.delete_task(task.owner, task.pk)
    engine.finish(works)


def store_its_result_twice_and_delete(task, time):
    engine.finish(works := start())
    engine.finish(works)
    operations.delete_task(task.owner, task.pk)


@pytest.mark.parametrize(
    ("happen", "expected"),
    [
        (fail_twice, ["task.failed"]),
        (lose_the_worker_twice, ["task.failed"]),
        (cancel_while_queued, ["task.cancelled"]),
        (cancel_while_running, ["task.cancelled"]),
        (refuse_its_owner, ["task.cancelled"]),
        (let_its_question_lapse, ["run.paused", "task.cancelled"]),
        (delete_while_running, ["task.cancelled"]),
        (store_its_result_twice_and_delete, ["task.completed"]),
    ],
)
def test_each_way_that_a_task_ends_raises_one_event(time, subscription, operator, queued, happen, expected):
    task = operations.create_one_off(operator, {"task": "echo", "max_attempts": 2, "retry_delay_secs": 0})
    happen(task, time)
    assert types(queued()) == expected
    assert {event["data"]["task_id"] for event in queued()} == {str(task.pk)}


def test_deleting_a_schedule_or_its_task_cancels_what_was_unfinished(subscription, owner, queued):
    plan = Plan(owner, cron="@daily", metadata={"user": "42"})
    paused = plan.run_now()
    engine.finish(start(), QUESTION)
    operations.delete_task(owner, (deleted := plan.run_now()).task_id)
    waiting = plan.run_now()
    plan.delete()

    cancelled = [event["data"] for event in queued(name="task.cancelled")]
    assert sorted(data["task_id"] for data in cancelled) == [
        str(run.task_id) for run in (paused, deleted, waiting)
    ]
    assert all(data["metadata"] == {"user": "42"} for data in cancelled)


def test_an_event_is_stored_with_its_change_or_not_at_all(subscription, operator, queued):
    task = operations.create_one_off(operator, {"task": "echo"})
    with transaction.atomic():
        operations.cancel_task(operator, task.pk)
        assert len(queued()) == 1
        transaction.set_rollback(True)
    assert not queued()


def test_each_skipped_slot_is_told_once_though_records_are_joined(time, subscription, operator, queued):
    plan = Plan(operator, overlap="skip")
    plan.run_now()
    start()
    for _ in range(2):
        time.advance(minutes=1)
        engine.tick()

    record = plan.tasks.get(missed_slots=2)
    assert types(queued()) == ["slots.skipped"] * 2
    assert [
        (data["task_id"], data["reason"], data["slot"], data["missed_slots"])
        for data in (event["data"] for event in queued())
    ] == [(str(record.pk), "overlap", f"2026-06-01T12:0{minute}:00Z", 1) for minute in (1, 2)]


def test_a_suspension_is_told_once(time, subscription, operator, queued):
    plan = Plan(operator)
    time.advance(minutes=1)
    engine.tick()
    engine.finish(start(), Result.skipped(SkipReason.SUSPENDED, "It has no role."))
    suspend({plan.id: "It has no role."}, time.now)

    assert types(queued()) == ["slots.skipped", "schedule.suspended"]
    assert (queued()[1]["data"]["schedule_id"], queued()[1]["data"]["error"]) == (
        str(plan.id),
        "It has no role.",
    )


def test_an_agents_events_carry_its_question_and_its_usage(assistant, subscription, receiver):
    assistant.profile(input_price=1, output_price=2, tools=["ask_human"])
    paused = assistant.run(Call("ask_human", {"question": "Which shop?"}), Say("Done."))
    (asked,) = (request.json["data"] for request in receiver.at("/events"))
    run = assistant.answer(paused, answer="Ours.", question_id=asked["question_id"])

    assert (asked["question"], asked["awaiting"]) == ("Which shop?", "answer")
    done = receiver.at("/events")[1].json["data"]
    assert (done["output"], done["outcome"], done["thread_id"]) == ("Done.", "report", run["thread_id"])
    assert done["usage"] == run["usage"] and done["usage"]["cost_usd"] > asked["usage"]["cost_usd"] > 0


def test_a_budget_is_news_once_for_each_limit_and_period(time, assistant, operator, subscription, queued):
    assistant.profile(input_price=1000, output_price=1000)
    assistant.run(Say("Dear."))

    def reach(limit):
        Tenant.objects.update(daily_budget_usd=limit)
        assert assistant.run()["status"] == "cancelled"
        assistant.outcome({"id": conversations.begin_chat(operator, {"agent": "helper", "message": "Hi"}).pk})
        return [event["data"]["budget"] for event in queued(name="budget.reached")]

    budget = {"holder": "tenant", "name": "default", "period": "daily", "lifts_at": "2026-06-02T00:00:00Z"}
    assert reach("0.001") == [budget | {"limit_usd": 0.001}]
    assert types(queued()) == ["task.completed", "task.cancelled", "budget.reached", "task.failed"]
    assert len(reach("0.002")) == 2
    time.advance(days=1)
    assistant.run()
    assert len(reach("0.002")) == 3
    assert len({event["id"] for event in queued(name="budget.reached")}) == 3
    pruning.prune_sent_events(time.now + timedelta(days=1))
    assert SentEvent.objects.count() == 1


def test_an_app_hears_of_its_own_work_under_the_id_that_an_operator_hears(subscription, shop, owner, queued):
    own = create_subscription(shop, {"url": "https://shop.example/cron/events", "types": ["task.completed"]})
    for account, result in ((owner, None), (shop, FAILURE), (shop, None)):
        operations.create_one_off(account, {"task": "echo", "max_attempts": 1})
        engine.finish(start(), result)

    everyones = queued(subscription_id=subscription.pk)
    assert len({event["id"] for event in everyones}) == 3
    assert queued(subscription_id=own.pk) == everyones[2:]


def test_whom_an_event_is_about_owns_its_delivery_and_cannot_see_it(api, subscription, shop, operator):
    own = create_subscription(shop, {"url": "https://shop.example/cron/events"})
    operations.create_one_off(shop, {"task": "echo"})
    engine.finish(start())

    mine, theirs = (Task.objects.get(job__subscription_id=each.pk) for each in (own, subscription))
    assert theirs.job.owner == shop
    listed = {task["task_id"] for task in api(shop).get("/tasks").json()["tasks"]}
    assert str(mine.pk) in listed and str(theirs.pk) not in listed
    assert api(shop).post(f"/tasks/{theirs.pk}/cancel").status_code == 404
    assert api(shop).get(f"/runs/{theirs.runs.get().pk}").status_code == 404
    assert api(operator).post(f"/tasks/{theirs.pk}/cancel").status_code == 200


@pytest.mark.parametrize("change", [{"is_active": False}, {"kind": "person"}])
def test_an_account_that_has_lost_the_right_hears_nothing(subscription, operator, owner, queued, change):
    Account.objects.filter(pk=operator.pk).update(**change)
    operations.create_one_off(owner, {"task": "echo"})
    engine.finish(start())
    assert not queued()


def test_deliveries_raise_no_events(subscription, operator, receiver, worker, queued):
    receiver.script("/events", 410)
    operations.create_one_off(operator, {"handler_url": receiver.url(), "deliver_to": [receiver.url("/to")]})
    worker.drain()
    operations.retry_task(operator, (event := Task.objects.get(job__kind=Kind.EVENT)).pk)
    assert len(receiver.at("/to")) == len(queued()) == 1

    operations.delete_task(operator, event.pk)
    assert not queued()


def statements_of_ending(count, owner):
    for _ in range(count):
        operations.create_one_off(owner, {"task": "echo"})
    works = start()
    with CaptureQueriesContext(connection) as statements:
        engine.finish(works)
    return [statement["sql"] for statement in statements]


def test_events_add_no_statement_without_a_subscription_and_a_fixed_few_with_one(operator, receiver):
    without = statements_of_ending(2, operator)
    assert lifecycle.runs_ended.disconnect(raising.of_endings)
    try:
        assert len(statements_of_ending(2, operator)) == len(without)
    finally:
        lifecycle.runs_ended.connect(raising.of_endings)

    create_subscription(operator, {"url": receiver.url()})
    assert (
        len(statements_of_ending(2, operator)) == len(statements_of_ending(20, operator)) == len(without) + 7
    )
    assert Run.objects.filter(kind=Kind.EVENT).count() == 22
