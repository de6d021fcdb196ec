"""A run belongs to one lease, and only that lease can end it with a result."""

import pytest

from tasks_app import lifecycle
from tasks_app.leases import expiry, heartbeats
from tasks_app.models import Kind, Role
from tests.support import engine
from tests.support.plans import FAILURE, Plan
from tests.support.racing import at_once


def new_lease():
    return heartbeats.register(Role.WORKER, Kind.values)


@pytest.fixture
def plan(time, operator, settings):
    """It has one queued run."""
    settings.SCHEDULE_CLAIM_SECONDS = 30
    plan = Plan(operator, cron="@yearly", max_attempts=2, retry_delay_secs=0, timeout_secs=100)
    plan.run_now()
    return plan


def test_a_lapsed_lease_interrupts_the_run_and_spends_an_attempt(time, plan):
    for after_the_lapse in (["interrupted", "queued"], ["interrupted", "interrupted"]):
        engine.start()
        time.advance(seconds=29)
        expiry.interrupt_lost_runs()
        assert plan.statuses[-1] == "running"
        time.advance(seconds=1)
        expiry.interrupt_lost_runs()
        assert plan.statuses == after_the_lapse

    assert plan.history == ["manual error"]
    assert plan.runs[0].error == "Its worker stopped answering."


def test_a_renewed_lease_covers_a_run_until_it_is_a_whole_lease_past_its_timeout(time, plan):
    [work] = engine.start()
    seen = []
    for _ in range(7):
        time.advance(seconds=20)
        assert heartbeats.renew(work.lease)
        expiry.interrupt_lost_runs()
        seen.append(plan.statuses[0])

    assert seen == ["running"] * 6 + ["interrupted"]


def test_a_lapsed_lease_cannot_be_renewed_and_starts_nothing(time, plan):
    lease = new_lease()
    time.advance(seconds=30)

    assert not heartbeats.renew(lease)
    assert engine.start(lease) == []
    assert plan.statuses == ["queued"]


def test_the_late_result_of_an_interrupted_run_is_discarded(time, plan):
    lost = engine.start()
    time.advance(seconds=30)
    expiry.interrupt_lost_runs()
    engine.start()

    assert engine.finish(lost) == []
    assert (plan.statuses, plan.history) == (["interrupted", "running"], ["manual running"])


def test_a_result_that_is_stored_twice_makes_one_retry(plan):
    works = engine.start()
    engine.finish(works, FAILURE)
    engine.finish(works, FAILURE)
    assert plan.statuses == ["failed", "queued"]


def test_a_start_may_be_repeated_only_by_the_lease_that_made_it(plan):
    [work] = engine.start()

    assert lifecycle.start([work.run_id], work.kind, new_lease()) == []
    assert [again.run_id for again in lifecycle.start([work.run_id], work.kind, work.lease)] == [work.run_id]


def test_racing_workers_start_a_run_once_and_racing_checks_interrupt_it_once(transactional_db, time, plan):
    assert sum(map(len, at_once([engine.start] * 3))) == 1
    time.advance(seconds=30)
    at_once([expiry.interrupt_lost_runs] * 3)
    assert plan.statuses == ["interrupted", "queued"]
