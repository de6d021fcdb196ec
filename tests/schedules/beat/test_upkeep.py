"""Nothing grows for ever, and upkeep harms no work that is under way."""

import threading
from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError

from schedules.beat.clock_jumps import ClockWatch
from schedules.beat.upkeep import Upkeep
from tasks_app import lifecycle, pruning
from tasks_app.leases import expiry, heartbeats
from tasks_app.lifecycle import ending, stopping
from tasks_app.lifecycle.work import Result
from tasks_app.models import Awaiting, Kind, Run, RunStatus, Task
from tasks_app.operations import create_one_off
from tests.support import engine
from tests.support.plans import FAILURE
from tests.support.waiting import wait_for


def test_a_task_that_is_tried_again_as_pruning_picks_it_is_spared(time, operator, monkeypatch):
    retried, _ = (create_one_off(operator, {"task": "echo", "max_attempts": 1}) for _ in range(2))
    engine.work(FAILURE)
    time.advance(days=31)
    lock_jobs = lifecycle.lock_jobs

    def lock_after_a_retry(jobs):
        lifecycle.retry(retried)
        return lock_jobs(jobs)

    monkeypatch.setattr(lifecycle, "lock_jobs", lock_after_a_retry)

    pruning.prune_one_offs(time.now)

    assert list(Task.objects.values_list("pk", "status")) == [(retried.pk, "running")]


def test_beat_prunes_expired_sessions_and_the_early_attempts_of_a_one_off(
    transactional_db, time, operator, settings, monkeypatch
):
    monkeypatch.setattr(pruning, "BATCH", 2)
    settings.SCHEDULE_RUNS_KEPT = 2
    create_one_off(operator, {"task": "echo", "max_attempts": None, "retry_delay_secs": 1})
    for _ in range(7):
        time.advance(seconds=1)
        engine.work(FAILURE)
    for days in (-3, -2, -1, 1):
        Session.objects.create(session_key=str(days), expire_date=time.now + timedelta(days=days))

    (upkeep := Upkeep(ClockWatch())).start()
    try:
        wait_for(lambda: Run.objects.count() <= 3 and Session.objects.count() <= 1)
    finally:
        upkeep.stop()

    assert [run.attempt for run in Run.objects.order_by("attempt")] == [6, 7, 8]
    assert Session.objects.get().pk == "1"


def test_a_lease_is_renewed_while_lost_runs_are_being_recovered(transactional_db, monkeypatch):
    recovering, recovered, renewals = threading.Event(), threading.Event(), []
    monkeypatch.setattr(heartbeats, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr(heartbeats, "renew", lambda lease: renewals.append(recovering.is_set()) or True)
    monkeypatch.setattr(expiry, "interrupt_lost_runs", lambda: recovering.set() or recovered.wait(30))
    worker = engine.Worker({Kind.HTTP: 1})
    try:
        wait_for(lambda: sum(renewals) >= 3, 5)
    finally:
        recovered.set()
        worker.close()


@pytest.fixture
def five_runs(time, operator, monkeypatch):
    monkeypatch.setattr(stopping, "BATCH", 3)
    for _ in range(5):
        create_one_off(operator, {"task": "echo", "max_attempts": 1})
    return list(Run.objects.order_by("pk"))


def refuse_to_end(monkeypatch, run, error):
    decide = ending.decide

    def picky_decide(state, result):
        if state.id == run.pk:
            raise error
        return decide(state, result)

    monkeypatch.setattr(ending, "decide", picky_decide)


def test_a_lost_run_that_cannot_be_ended_holds_up_no_other(time, five_runs, monkeypatch, caplog):
    engine.start()
    time.advance(days=1)
    refuse_to_end(monkeypatch, five_runs[1], ValueError())

    expiry.interrupt_lost_runs()

    assert list(Run.objects.exclude(status="interrupted")) == [five_runs[1]]
    assert f"Run {five_runs[1].pk} could not be ended" in caplog.text


def test_an_old_question_that_cannot_be_ended_holds_up_no_other(time, five_runs, monkeypatch):
    engine.work(Result(RunStatus.PAUSED, question="Which?", awaiting=Awaiting.ANSWER))
    time.advance(days=8)
    refuse_to_end(monkeypatch, five_runs[1], ValueError())

    pruning.expire_questions(time.now)

    assert list(Run.objects.filter(status="paused")) == [five_runs[1]]


def test_an_outage_is_not_blamed_on_a_run(time, five_runs, monkeypatch):
    engine.start()
    time.advance(days=1)
    refuse_to_end(monkeypatch, five_runs[0], OperationalError("The connection is lost."))

    with pytest.raises(OperationalError):
        expiry.interrupt_lost_runs()
