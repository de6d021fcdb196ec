import pytest

from horus.accounts.operations import update_account
from schedules import operations
from schedules.operations import entries
from tasks_app.lifecycle.work import Result
from tasks_app.models import Job, Origin, RunStatus, SkipReason
from tests.support import engine

FAILURE = Result.failure("It broke.")
ALERTS = ["https://shop.example/cron/alerts"]


@pytest.fixture
def schedule(time, shop):
    fields = {"name": "sync", "cron": "* * * * *", "task": "echo", "max_attempts": 1, "alert_to": ALERTS}
    return operations.create_schedule(shop, fields)


def alerts():
    return [job.body["subject"] for job in Job.objects.filter(origin=Origin.DELIVERY).order_by("pk")]


def minutes(time, *results):
    for result in results:
        time.advance(minutes=1)
        engine.work(result)


def test_ten_failures_and_a_success_give_two_alerts(time, schedule):
    minutes(time, None, *[FAILURE] * 10, None, None)
    assert alerts() == ["sync is failing", "sync has recovered"]


def test_an_entry_that_retries_for_ever_alerts_once(time, shop):
    entries.register(shop, {"name": "sync", "cron": "* * * * *", "task": "echo", "alert_to": ALERTS})
    minutes(time, *[FAILURE] * 3, None)
    assert alerts() == ["sync is failing", "sync has recovered"]


def test_missed_slots_alert_and_the_next_success_recovers(time, schedule):
    time.advance(hours=1)
    engine.work()
    assert alerts() == ["sync is missing slots", "sync has recovered"]


def test_runs_that_keep_overlapping_do_not_flap(time, schedule):
    for _ in range(3):
        time.advance(minutes=1)
        engine.tick()
        slow = engine.start()
        time.advance(minutes=1)
        engine.tick()
        engine.finish(slow)
    assert alerts() == ["sync is missing slots"]


def test_a_suspension_is_news_even_while_failing(time, shop, schedule):
    minutes(time, FAILURE, Result.skipped(SkipReason.SUSPENDED, "No role."))
    operations.update_schedule(shop, schedule.id, {"enabled": True})
    minutes(time, None)
    assert alerts() == ["sync is failing", "sync is suspended", "sync has recovered"]


def test_cancels_and_trials_are_no_trouble(time, shop, schedule):
    minutes(time, Result(RunStatus.CANCELLED))
    operations.run_now(shop, schedule.id, {"deliver": False})
    engine.work(FAILURE)
    assert alerts() == []


def test_an_owner_who_lost_the_role_is_still_told(time, worker, owner, mailbox):
    operations.create_schedule(
        owner, {"name": "mine", "cron": "@hourly", "task": "echo", "alert_to": ["email"]}
    )
    update_account(owner, {"roles": []})
    time.advance(hours=1)
    engine.tick()
    worker.drain()
    (mail,) = mailbox.messages
    assert mail["Subject"] == "mine is suspended" and "no role" in mail.get_body(["plain"]).get_content()
