"""Whatever happens in whatever order, each slot is run once or counted, in order, and runs never overlap.

The model is a list of the slots that have come to pass, worked out by arithmetic and not by the clock.
"""

import itertools
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from random import Random
from unittest.mock import patch

from django.db import transaction
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from horus.core import ids
from horus.core.errors import Conflict
from schedules.beat import claiming
from schedules.triggers.clock.timing import NEVER
from tasks_app.leases import expiry, heartbeats
from tasks_app.models import ACTIVE, Task
from tests.support import engine
from tests.support.plans import FAILURE, Plan

PERIODS = {"*/20 * * * * *": 20, "* * * * *": 60, "*/2 * * * *": 120, "@every 50s": 50}
LONGEST_GAP = timedelta(seconds=max(PERIODS.values()))
FIELDS = {
    "cron": st.sampled_from(list(PERIODS)),
    "catch_up_policy": st.sampled_from(["coalesce", "all", "skip"]),
    "overlap": st.sampled_from(["skip", "wait"]),
    "max_attempts": st.sampled_from([2, 1, None]),
    "retry_delay_secs": st.sampled_from([0, 30]),
    "jitter_secs": st.sampled_from([0, 15]),
}
NEW = st.fixed_dictionaries(FIELDS, optional={"ends_at": st.just("2026-06-01T12:20:00Z")})
ANY = st.integers(0, 5)
JUMPS = st.sampled_from([60, 0.5, 19.5, 31, 150, 900])
QUICK = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    stateful_step_count=30,
    suppress_health_check=list(HealthCheck),
    # Shrinking takes minutes. Add it here when there is a failure to study.
    phases=[Phase.generate],
)


class Modelled(Plan):
    def __init__(self, owner, fields):
        super().__init__(owner, **fields)
        self.fields = {"enabled": True, **fields}
        self.created = int(self.row.job.created_at.timestamp())
        self.end = datetime.fromisoformat(fields["ends_at"]) if "ends_at" in fields else NEVER
        self.slots = []
        self.started = []
        self.succeeded = set()
        self.running = None

    def edit(self, **fields):
        # Both are given each time, because an overlap that is left out follows the catch-up policy.
        super().edit(**{"overlap": self.fields["overlap"], **fields})
        self.fields |= fields

    def slots_between(self, after, until):
        period = PERIODS[self.fields["cron"]]
        start = self.created if self.fields["cron"].startswith("@every") else 0
        seconds = range(int(after.timestamp()) + 1, int(min(until, self.end).timestamp()) + 1)
        return [datetime.fromtimestamp(second, UTC) for second in seconds if (second - start) % period == 0]

    def undecided(self):
        """Strike each task's slots off the front of the list, and return those that are left."""
        left = self.slots
        for task in self.tasks.filter(slot__isnull=False):
            count = task.missed_slots or 1
            taken, left = left[:count], left[count:]
            assert len(taken) == count, f"{self.history} holds slots that never came"
            assert (taken[0], taken[-1]) == (task.slot, task.last_slot or task.slot), self.history
        return left

    def dropped(self):
        return sum(task.missed_slots for task in self.tasks)


class Machine(RuleBasedStateMachine):
    def __init__(self, time, owner):
        super().__init__()
        self.time, self.owner = time, owner
        self.plans, self.lost = [], []
        self.savepoint = transaction.savepoint()
        time.set("2026-06-01T12:00:30")
        # A schedule's id decides its jitter, and an example must play the same way each time.
        self.same_ids = patch.multiple(ids, getrandbits=Random(0).getrandbits, _sequence=itertools.count())
        self.same_ids.start()

    def teardown(self):
        self.same_ids.stop()
        transaction.savepoint_rollback(self.savepoint)

    def plan(self, number):
        return self.plans[number % len(self.plans)]

    def busy(self):
        return [plan for plan in self.plans if plan.running]

    @initialize(fields=NEW)
    def begin(self, fields):
        self.create(fields)
        self.jump_and_work(120)

    @precondition(lambda self: len(self.plans) < 2)
    @rule(fields=NEW)
    def create(self, fields):
        self.plans.append(Modelled(self.owner, fields))

    @rule(number=ANY, fields=st.fixed_dictionaries({}, optional=FIELDS))
    def edit(self, number, fields):
        plan = self.plan(number)
        retimed = fields.get("cron", plan.fields["cron"]) != plan.fields["cron"]
        undecided = plan.undecided()
        plan.edit(**fields)
        assert plan.undecided() == ([] if retimed else undecided)

    @rule(number=ANY)
    def pause_or_resume(self, number):
        plan = self.plan(number)
        undecided = plan.undecided()
        plan.edit(enabled=not plan.fields["enabled"])
        forgets = plan.fields["enabled"] and plan.fields["catch_up_policy"] != "all"
        assert plan.undecided() == ([] if forgets else undecided)

    @rule(number=ANY)
    def run_now(self, number):
        with suppress(Conflict):
            self.plan(number).run_now()

    @rule(seconds=JUMPS)
    def jump(self, seconds):
        before = self.time.now
        self.time.advance(seconds=seconds)
        for plan in self.plans:
            plan.slots += plan.slots_between(before, self.time.now)

    @rule()
    def tick(self):
        before = [(plan, plan.undecided(), plan.dropped()) for plan in self.plans]
        engine.tick()
        for plan, undecided, dropped in before:
            if not plan.fields["enabled"]:
                assert plan.undecided() == undecided
            elif (left := plan.undecided()) and left[0] + plan.row.offset <= self.time.now:
                assert plan.runs.filter(ACTIVE).exists(), "a free schedule left slots due"
            if (plan.fields["catch_up_policy"], plan.fields["overlap"]) == ("all", "wait"):
                assert plan.dropped() == dropped

    @rule()
    def start(self):
        for work in engine.start():
            [plan] = [plan for plan in self.plans if plan.id == work.job.pk]
            assert plan.running is None, "two runs overlap"
            assert work.task_id not in plan.succeeded, "a task ran again after its success"
            if work.slot:
                assert work.slot <= self.time.now
                assert all(earlier < (work.slot, work.attempt) for earlier in plan.started)
                plan.started.append((work.slot, work.attempt))
            plan.running = work

    @rule(seconds=JUMPS)
    def jump_and_work(self, seconds):
        self.jump(seconds)
        self.tick()
        self.start()

    @precondition(busy)
    @rule(number=ANY, fails=st.booleans(), carry_on=st.booleans())
    def finish_or_fail(self, number, fails, carry_on):
        plan = self.busy()[number % len(self.busy())]
        work, plan.running = plan.running, None
        assert engine.finish([work], FAILURE if fails else None)
        if not fails:
            plan.succeeded.add(work.task_id)
        if carry_on:
            self.tick()
            self.start()

    @precondition(busy)
    @rule()
    def crash_the_workers(self):
        for plan in self.busy():
            heartbeats.retire(plan.running.lease)
            self.lost.append(plan.running)
            plan.running = None
        expiry.interrupt_lost_runs()

    @precondition(lambda self: self.lost)
    @rule()
    def hear_from_a_lost_worker(self):
        assert engine.finish([self.lost.pop()]) == []

    @rule(seconds=JUMPS)
    def crash_beat_before_it_commits(self, seconds):
        self.jump(seconds)
        undecided = [plan.undecided() for plan in self.plans]
        with patch.object(claiming, "suspend", side_effect=ConnectionError), suppress(ConnectionError):
            engine.tick()
        assert [plan.undecided() for plan in self.plans] == undecided

    @invariant()
    def every_slot_is_decided_once_in_order_or_still_due(self):
        for plan in self.plans:
            row = plan.row
            following = plan.undecided() or plan.slots_between(self.time.now, self.time.now + LONGEST_GAP)
            assert [*following, NEVER][0] == row.next_run_at
            if row.enabled and following and row.wake_at is None:
                assert plan.runs.filter(ACTIVE).exists(), "nothing will ever wake it"

    @invariant()
    def every_unfinished_task_has_the_one_active_run(self):
        for plan in self.plans:
            tasks, active = list(plan.tasks), list(plan.runs.filter(ACTIVE))
            assert len(active) <= 1
            assert [run.task_id for run in active] == [t.pk for t in tasks if t.status in Task.UNFINISHED]
            assert {task.pk for task in tasks if task.status == "completed"} == plan.succeeded


def test_every_slot_is_run_once_or_counted_in_order_and_runs_never_overlap(time, operator):
    run_state_machine_as_test(lambda: Machine(time, operator), settings=QUICK)
