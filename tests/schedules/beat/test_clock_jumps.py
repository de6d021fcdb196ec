"""The database's clock jumps 40 days ahead, and comes back. The true time starts at 12:00:30."""

from datetime import timedelta
from time import monotonic

import pytest

from horus.celery import app
from horus.core.ids import new_id
from horus_server.monitoring import doctor
from schedules.beat import clock_jumps, clock_recovery
from schedules.beat.scheduler import Scheduler
from schedules.beat.upkeep import Upkeep
from tasks_app.broker.dispatch import Dispatcher
from tasks_app.execution import journal
from tasks_app.leases import expiry, heartbeats
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, Job, Kind, Origin, Reservation, Role, Run, RunStatus, Task, Usage
from tasks_app.operations import create_one_off
from tasks_app.spending import budgets, ledger
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.spending import assert_totals_match_the_ledger, reserve_for, usage_of

AHEAD = timedelta(days=40)


class World:
    """A beat, driven by hand, under a clock that may be wrong."""

    def __init__(self, time):
        self.time, self.error = time, timedelta(0)
        self.restart()

    def restart(self):
        self.beat = Scheduler(app)

    def steady_seconds(self):
        return (self.time.now - self.error).timestamp()

    def jump(self, by):
        self.time.now += by
        self.error += by
        self.passes(0)

    def passes(self, seconds):
        self.time.advance(seconds=seconds)
        self.beat.look()
        Upkeep(self.beat._watch).do_round(until=monotonic() + 5)
        self.beat.look()

    def minutes(self, count):
        for _ in range(count):
            self.passes(30)
            engine.finish(engine.start())
            self.passes(30)


@pytest.fixture
def world(time, monkeypatch):
    world = World(time)
    monkeypatch.setattr(clock_jumps, "steady_seconds", world.steady_seconds)
    monkeypatch.setattr(Dispatcher, "dispatch", lambda *_: None)
    monkeypatch.setattr("schedules.beat.upkeep._is_busy", lambda: False)
    world.passes(0)
    return world


def test_nothing_fires_expires_or_is_pruned_during_a_short_jump(world, operator):
    create_one_off(operator, {"task": "echo"})
    engine.work()
    create_one_off(operator, {"task": "echo"})
    engine.work(Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER))
    plans = [Plan(operator, catch_up_policy=policy) for policy in ("coalesce", "skip", "all")]

    world.jump(AHEAD)
    world.passes(10)
    world.jump(-AHEAD)
    world.minutes(2)

    assert [plan.history for plan in plans] == [["12:01 completed", "12:02 completed"]] * 3
    assert sorted(run.status for run in Run.objects.filter(task__trigger="api")) == ["paused", "succeeded"]


@pytest.mark.parametrize("policy", ["coalesce", "skip", "all"])
@pytest.mark.parametrize("restart", [False, True])
def test_after_a_jump_that_was_believed_each_slot_runs_once(world, operator, settings, policy, restart):
    settings.SCHEDULE_RUNS_KEPT = 1
    plan = Plan(operator, cron="0 0 * * TUE", catch_up_policy=policy)
    slots = []

    def run():
        engine.finish(works := engine.start())
        slots.extend(work.slot for work in works)

    world.jump(AHEAD)
    world.passes(60)
    run()
    assert plan.row.next_run_at > engine.at("2026-06-02")
    if restart:
        world.restart()
    world.jump(-AHEAD)
    assert not plan.tasks.filter(missed_slots__gt=0).exists()
    for week in range(7):
        world.passes(7 * 86_400 if week else 43_110)
        run()

    assert sorted(slots) == [engine.at("2026-06-02") + timedelta(weeks=week) for week in range(7)]


def test_a_skip_record_keeps_the_slots_that_were_truly_dropped(world, operator):
    plan = Plan(operator)
    world.passes(30)
    world.passes(60)
    world.jump(AHEAD)
    world.passes(60)
    world.jump(-AHEAD)

    assert plan.history == ["12:01 pending", "12:02-12:03 2 overlap"]
    assert plan.row.next_run_at == engine.at("2026-06-01T12:04")


@pytest.mark.parametrize("cron", ["* * * * *", "@every 1m"])
def test_a_schedule_that_was_made_during_the_jump_fires(world, operator, cron):
    world.jump(AHEAD)
    plan = Plan(operator, cron=cron)
    world.jump(-AHEAD)
    world.minutes(3)

    assert plan.statuses[:2] == ["succeeded"] * 2


def test_retries_leases_and_spending_return_to_the_true_time(world, time, operator):
    retried, orphaned = (Plan(operator, cron="@yearly", max_attempts=3) for _ in range(2))
    later = create_one_off(operator, {"task": "echo", "run_at": (due := time.now + 2 * AHEAD).isoformat()})
    retried.run_now()
    engine.start()
    world.jump(AHEAD)
    expiry.interrupt_lost_runs()
    orphaned.run_now()
    engine.start(heartbeats.register(Role.WORKER, Kind.values))
    ledger.record([usage_of(operator)])
    budgets.forfeit(reserve_for(operator).pk)

    world.jump(-AHEAD)
    engine.work(FAILURE)

    assert retried.statuses == ["interrupted", "failed", "queued"]
    assert Usage.objects.get().created_at == Reservation.objects.get().created_at == time.now
    assert_totals_match_the_ledger()
    assert not Task.objects.filter(updated_at__gt=time.now).exists()
    assert later.runs.get().due_at == due
    assert orphaned.statuses == ["running"]
    world.passes(300)
    assert orphaned.runs.get(attempt=1).status == "interrupted"


def test_upkeep_totals_what_runs_have_left_reserved(world, operator):
    reserve_for(operator)
    world.passes(5)
    assert Reservation.objects.get().totalled
    assert_totals_match_the_ledger()


def test_a_run_that_outlasts_the_jump_spends_in_the_true_time(world, time, operator):
    world.jump(AHEAD)
    Plan(operator).run_now()
    [work] = engine.start()
    world.jump(-AHEAD)

    call = Usage(id=new_id(), run_id=work.run_id, owner_id=1, tenant_id=1, created_at=work.started_at)
    journal._write([(work, call)])

    assert Usage.objects.get().created_at == time.now


def test_the_doctor_and_one_alert_say_what_happened(world, time, shop, monkeypatch):
    monkeypatch.setattr(doctor, "MAX_SKEW_SECONDS", float("inf"))
    for _ in range(2):
        Plan(shop, cron="@yearly", alert_to=["https://shop.example/cron/alerts"])
    world.jump(AHEAD)
    world.jump(-AHEAD)
    world.passes(5)

    story = "jumped ahead from 2026-06-01T12:00:30Z to 2026-07-11T12:00:30Z, and came back"
    assert story in Job.objects.get(origin=Origin.DELIVERY).body["text"]
    with pytest.raises(doctor.Problem, match=story):
        doctor._clock()
    world.passes(86_400)
    assert doctor._clock() == "This host agrees with the database."


def test_a_clock_that_jumps_into_the_past_rewrites_nothing(world, time, operator):
    plan = Plan(operator)
    world.minutes(1)
    before = list(plan.tasks.values()), plan.row.next_run_at

    world.jump(-AHEAD)
    world.passes(3600)

    assert (list(plan.tasks.values()), plan.row.next_run_at) == before
    assert "Schedules wait until then" in clock_jumps.recent_trouble(time.now)


@pytest.mark.parametrize("restart", [False, True], ids=["sleep", "downtime"])
def test_time_that_truly_passed_is_no_jump(world, time, shop, caplog, restart):
    plan = Plan(
        shop, cron="0 20 * * *", catch_up_policy="skip", alert_to=["https://shop.example/cron/alerts"]
    )
    if restart:
        world.restart()
        # As after a reboot, the steady clock starts again.
        world.error = timedelta(days=1000)

    world.passes(8 * 3600 - 30)

    assert plan.history == ["20:00 pending"]
    world.minutes(2)
    assert clock_jumps.recent_trouble(time.now) is None
    assert not Job.objects.filter(origin=Origin.DELIVERY).exists()
    assert "jumped" not in caplog.text


def test_a_time_that_was_read_just_before_a_sleep_is_no_return(world, time):
    before = time.now
    world.passes(8 * 3600)
    Usage.objects.create(id=new_id(), run_id=new_id(), owner_id=1, tenant_id=1, created_at=time.now)

    clock_recovery.recover(before)

    assert Usage.objects.get().created_at == time.now


def test_a_second_jump_is_doubted_as_long_as_the_first(world, operator):
    create_one_off(operator, {"task": "echo"})
    engine.work()
    world.jump(timedelta(minutes=5))
    world.passes(595)
    plan = Plan(operator)

    world.jump(AHEAD)
    world.passes(10)

    assert plan.history == []
    assert Task.objects.get().status == "completed"
