"""Each check passes a sound history and fails one that has a single thing wrong."""

from datetime import UTC, datetime

import pytest

from schedules.triggers.clock.cron import Clock
from tests.soak import checker, snapshot
from tests.soak.evidence import Delivery, Era, Evidence, Freeze, History, Run, Task, Timing
from tests.soak.workload import PERIODS
from tests.support.deployment import ROOT


@pytest.fixture
def history():
    """Slots 10, 20 and 30 ran. The first was interrupted once."""
    attempts = [("a", 10, 1, 10), ("a", 10, 2, 15), ("b", 20, 1, 20), ("c", 30, 1, 30)]
    return History(
        "s",
        {"catch_up_policy": "all", "overlap": "wait"},
        eras=[Era(Timing(10, 0), 1, 2)],
        next_slot=40,
        tasks=[Task("a", "completed", 10), Task("b", "completed", 20), Task("c", "completed", 30)],
        runs=[
            Run(task, attempt, "http", "interrupted" if at == 10 else "succeeded", "lease", at, at + 3)
            for task, _, attempt, at in attempts
        ],
        deliveries=[Delivery(at + 1, at + 2, True, task, task, slot, n) for task, slot, n, at in attempts],
    )


def failing(history, **more):
    return {name for name, found in checker.violations(Evidence([history], 35, **more)).items() if found}


def test_a_sound_history_passes(history):
    assert failing(history) == set()


@pytest.mark.parametrize(
    ("checks", "spoil"),
    [
        ({"accounted"}, lambda h: setattr(h, "next_slot", 50)),
        ({"accounted", "concluded"}, lambda h: h.tasks.append(Task("d", "completed", 30))),
        ({"accounted", "concluded"}, lambda h: h.tasks.append(Task("d", "completed", 33))),
        ({"delivered"}, lambda h: h.deliveries.pop()),
        ({"delivered", "concluded"}, lambda h: h.runs.pop()),
        ({"delivered"}, lambda h: h.deliveries.append(Delivery(32.5, 33, True, "c", "c", 30, 1))),
        ({"delivered"}, lambda h: setattr(h.deliveries[-1], "arrived", 29)),
        ({"ordered"}, lambda h: h.deliveries.reverse()),
        ({"concluded"}, lambda h: h.runs.insert(0, h.runs.pop(0)._replace(status="succeeded"))),
        ({"concluded"}, lambda h: h.tasks.append(h.tasks.pop()._replace(reason="budget"))),
        ({"ordered", "concluded"}, lambda h: h.tasks.append(h.tasks.pop()._replace(status="error"))),
        ({"same-id"}, lambda h: setattr(h.deliveries[1], "webhook_id", "other")),
        ({"same-id"}, lambda h: setattr(h.deliveries[2], "webhook_id", "a")),
        ({"exclusive"}, lambda h: setattr(h.deliveries[0], "ended", 17)),
        ({"exclusive"}, lambda h: h.runs.append(h.runs.pop()._replace(started=22))),
        ({"drained", "concluded"}, lambda h: h.runs.append(Run("c", 2, "http", "queued", None, None, None))),
        ({"drained", "accounted"}, lambda h: setattr(h, "next_slot", 30)),
        ({"drained"}, lambda h: setattr(h, "deleted", 34)),
    ],
)
def test_each_kind_of_fault_is_found(history, checks, spoil):
    spoil(history)
    assert failing(history) == checks


def test_a_skip_record_must_count_its_slots_exactly(history):
    history.fields["catch_up_policy"], history.next_slot = "coalesce", 70
    history.tasks.append(Task("d", "cancelled", 40, 60, 3, "missed"))
    assert failing(history) == set()
    history.tasks[-1] = history.tasks[-1]._replace(missed_slots=2)
    assert failing(history) == {"accounted"}


def test_only_a_freeze_of_the_very_worker_excuses_an_overlap(history):
    history.deliveries[0].ended = 17
    assert failing(history, freezes=[Freeze({"lease"}, 11, 17)]) == set()
    assert failing(history, freezes=[Freeze({"other"}, 11, 17), Freeze({"lease"}, 50, 60)]) == {"exclusive"}


@pytest.mark.parametrize("period", PERIODS)
def test_a_timing_and_its_expression_name_the_same_slots(period):
    timing, start = Timing(period, period - 2), 1_800_003_000
    slots = Clock.of(timing.cron, "UTC").upcoming(datetime.fromtimestamp(start, UTC), 30)
    assert {slot.timestamp() for slot in slots} == timing.slots(start, start + 30 * period)


@pytest.mark.parametrize("name", snapshot.SAFEGUARDS)
def test_each_safeguard_can_still_be_removed(name):
    source = (ROOT / snapshot.SAFEGUARDS[name].path).read_text()
    compile(patched := snapshot.patched(source, name), name, "exec")
    assert patched != source
