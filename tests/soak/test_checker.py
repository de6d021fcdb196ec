"""Each check passes a sound history and fails one that has a single thing wrong."""

from datetime import UTC, datetime

import pytest

from schedules.triggers.clock.cron import Clock
from tests.soak import agent_checks, checker, plans, snapshot
from tests.soak.evidence import (
    Delivery,
    Edit,
    Effect,
    Era,
    Event,
    Evidence,
    Freeze,
    History,
    Loss,
    Message,
    Reply,
    Run,
    Task,
    Timing,
    ToolCall,
    Waiting,
)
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
        ({"obeyed"}, lambda h: h.edits.append(Edit({"enabled": False}, 29, 29.9))),
        ({"obeyed"}, lambda h: h.edits.append(Edit({"roles": []}, 29, 29.9))),
        ({"obeyed"}, lambda h: h.edits.append(Edit({"task": "other"}, 29, 29.9))),
    ],
)
def test_each_kind_of_fault_is_found(history, checks, spoil):
    spoil(history)
    assert failing(history) == checks


@pytest.mark.parametrize(
    ("resumes", "undone_at", "is_obeyed"), [(1, 32, True), (0, 32, False), (1, 34, False)]
)
def test_a_run_may_have_another_target_only_if_it_resumed_after_that_was_set(
    history, resumes, undone_at, is_obeyed
):
    history.edits += [Edit({"task": "other"}, 29, 29.9), Edit({"handler_url": "x"}, undone_at, undone_at)]
    history.runs.append(history.runs.pop()._replace(resumes=resumes))
    assert ("obeyed" not in failing(history)) == is_obeyed


@pytest.mark.parametrize(
    ("change", "undoing"),
    [
        ({"enabled": False}, {"enabled": True}),
        ({"roles": []}, {"roles": ["member"]}),
        ({"task": "other"}, {"handler_url": "url"}),
    ],
)
def test_a_change_binds_only_from_its_answer_until_it_is_undone(history, change, undoing):
    history.edits = [Edit(change, 19, 20.1), Edit(undoing, 29.9, 35)]
    assert failing(history) == set()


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


SHIP, RESERVE, REFUND, DISCOUNT = (ToolCall(tool, {"order": n}) for n, tool in enumerate(plans.TOOLS))
KILL = Loss("first", 11, 11)


@pytest.fixture
def agent():
    """Its first worker was killed in the first model call, and the second finished the run."""
    ask = ToolCall(plans.ASK, {"question": "Where?"})
    plan = [[SHIP, RESERVE], [REFUND, DISCOUNT, ask]]
    results = [["shipped", "reserved"], ["refunded", agent_checks.DENIED, "Home."]]
    transcript = [Message("user", "Go.")]
    for calls, texts in zip(plan, results, strict=True):
        transcript += [Message("assistant", "", *call) for call in calls]
        transcript += [Message("tool", text, call.tool) for call, text in zip(calls, texts, strict=True)]
    return History(
        "a",
        {"prompt": "Go."},
        tasks=[Task("a", "completed", None)],
        runs=[Run("a", 1, "agent", "succeeded", "lease", 9, 90, resumes=1)],
        deliveries=[
            paid(10, "first", 0),
            paid(40, "second", 0),
            paid(50, "second", 1),
            paid(80, "second", 2),
        ],
        plan=plan,
        effects=[
            Effect(SHIP, "x", 42, "shipped"),
            Effect(RESERVE, "y", 43, "reserved"),
            Effect(REFUND, "z", 61, "refunded"),
        ],
        replies=[
            Reply('May the agent call refund with {"order": 2}?', {"approve": True}, 60),
            Reply('May the agent call discount with {"order": 3}?', {"approve": False}, 65),
            Reply("Where?", {"answer": "Home."}, 70),
        ],
        transcript=[*transcript, Message("assistant", plans.LAST_WORDS)],
    )


def paid(at, worker, step):
    return Delivery(at, at + 1, True, worker=worker, step=step)


def change(items, index, **fields):
    items[index] = items[index]._replace(**fields)


@pytest.mark.parametrize(
    ("checks", "alter"),
    [
        (set(), lambda h: None),
        (set(), lambda h: h.effects.append(Effect(RESERVE, "y", 44, "again"))),
        (set(), lambda h: change(h.transcript, 3, content=f"{agent_checks.UNKNOWN}: check it.")),
        ({"one-effect"}, lambda h: h.effects.append(Effect(SHIP, "x", 44, "again"))),
        ({"same-call-id"}, lambda h: h.effects.append(Effect(RESERVE, "other", 44, "again"))),
        ({"same-call-id"}, lambda h: change(h.effects, 1, call_id="x")),
        ({"same-call-id"}, lambda h: change(h.effects, 1, call_id=None)),
        ({"approved"}, lambda h: h.replies.pop(0)),
        ({"approved"}, lambda h: change(h.replies, 0, sent=62)),
        ({"approved"}, lambda h: change(h.replies, 0, question=h.replies[0].question.replace("2", "7"))),
        ({"approved"}, lambda h: h.effects.append(Effect(DISCOUNT, "w", 66, "discounted"))),
        ({"paid-once"}, lambda h: h.deliveries.append(paid(82, "second", 2))),
        ({"paid-once"}, lambda h: h.deliveries.insert(2, paid(45, "second", 0))),
        ({"whole"}, lambda h: h.transcript.pop()),
        ({"whole"}, lambda h: h.transcript.pop(3)),
        ({"whole"}, lambda h: h.transcript.append(h.transcript[-1])),
        ({"whole"}, lambda h: h.effects.pop(0)),
        ({"whole"}, lambda h: change(h.transcript, 4, content=agent_checks.UNKNOWN)),
        ({"whole"}, lambda h: change(h.replies, 2, body={"answer": "Away."})),
        ({"whole"}, lambda h: h.replies.append(h.replies[-1])),
        ({"drained", "concluded"}, lambda h: change(h.tasks, 0, status="running")),
    ],
)
def test_each_fault_of_an_agent_run_is_found(agent, checks, alter):
    alter(agent)
    assert failing(agent, losses=[KILL]) == checks


@pytest.mark.parametrize("loss", [Loss("other", 11, 11), Loss("first", 1, 2), Loss("first", 41, 41)])
def test_only_a_loss_of_the_very_worker_at_that_step_excuses_paying_again(agent, loss):
    assert failing(agent, losses=[loss]) == {"paid-once"}


def test_one_loss_excuses_paying_again_for_one_step(agent):
    agent.deliveries.insert(1, paid(12, "first", 1))
    assert failing(agent, losses=[Loss("first", 13, 13)]) == {"paid-once"}


@pytest.mark.parametrize(("resumes", "checks"), [(3, set()), (2, {"drained", "whole"})])
def test_an_agent_may_be_given_up_only_after_three_resumes(agent, resumes, checks):
    change(agent.tasks, 0, status="error")
    change(agent.runs, 0, status="interrupted", resumes=resumes)
    agent.transcript[4:] = [Message("error", "Its worker was lost.")]
    assert failing(agent, losses=[KILL]) == checks


def test_only_a_freeze_of_the_very_worker_excuses_overlapping_model_calls(agent):
    agent.deliveries[0].ended = 45
    assert failing(agent, losses=[KILL], freezes=[Freeze(set(), 11, 49, "first")]) == set()
    assert failing(agent, losses=[KILL], freezes=[Freeze(set(), 11, 49, "other")]) == {"exclusive"}


def event(id, type, task, accepted=True, **data):
    return Event(id, {"id": id, "type": type, "data": {"task_id": task, **data}}, accepted=accepted)


@pytest.mark.parametrize(
    ("checks", "spoil"),
    [
        (set(), lambda events: events.append(events[-1])),
        ({"announced"}, lambda events: events.pop()),
        ({"announced"}, lambda events: events.pop(1)),
        ({"announced"}, lambda events: events.pop(2)),
        ({"announced"}, lambda events: events.append(event("9", "task.completed", "a"))),
        ({"announced"}, lambda events: events.append(event("9", "task.completed", "unknown"))),
        ({"announced"}, lambda events: events.append(event("9", "run.paused", "a", question_id="q"))),
        ({"announced"}, lambda events: events[2].body.update(type="task.failed")),
        ({"same-event"}, lambda events: events[0].body.update(created_at="earlier")),
        ({"same-event"}, lambda events: setattr(events[2], "webhook_id", "9")),
        ({"same-event"}, lambda events: setattr(events[2], "is_signed", False)),
    ],
)
def test_each_ending_and_skip_needs_one_accepted_event(history, checks, spoil):
    history.fields["catch_up_policy"], history.next_slot = "skip", 60
    history.tasks.append(Task("d", "cancelled", 40, 50, 2, "missed"))
    history.events = [
        event("1", "task.completed", "a", accepted=False),
        *(event(id, "task.completed", task) for id, task in zip("123", "abc", strict=True)),
        *(event(id, "slots.skipped", "d", missed_slots=1) for id in "45"),
    ]
    spoil(history.events)
    assert failing(history) == checks


def test_a_deleted_schedules_tasks_need_their_events_too(history):
    history.deleted, history.tasks = 34, []
    history.events = [event("1", "task.completed", "a"), event("2", "task.completed", "b")]
    assert failing(history) == {"announced"}
    history.events.append(event("3", "task.cancelled", "c"))
    assert failing(history) == set()


@pytest.mark.parametrize(
    ("checks", "spoil"),
    [
        (set(), lambda h: None),
        ({"hooked"}, lambda h: h.hooks.append(3)),
        ({"hooked"}, lambda h: h.hooks.reverse()),
        ({"hooked"}, lambda h: h.waiting.append(Waiting("webhook", 2, 40))),
        ({"chained"}, lambda h: h.waiting.pop()),
        ({"chained"}, lambda h: h.waiting.reverse()),
        ({"chained"}, lambda h: h.fields.update(after_on="failure")),
        ({"drained"}, lambda h: h.waiting.append(h.waiting.pop()._replace(since=30))),
        ({"backfilled"}, lambda h: h.backfill.append(7)),
        ({"same-input"}, lambda h: setattr(h.deliveries[0], "input", [2])),
    ],
)
def test_each_check_of_triggers_fails_for_its_fault(history, checks, spoil):
    follower = History("follower", {"after": "s", "batch_secs": 1}, hooks=[1, 2], backfill=[5])
    for task, trigger, input, at in (("h", "webhook", [1, 2], 10), ("p", "backfill", 5, 20)):
        follower.tasks.append(Task(task, "completed", None, trigger=trigger, input=input))
        follower.runs.append(Run(task, 1, "http", "succeeded", "lease", at, at + 3))
        follower.deliveries.append(Delivery(at + 1, at + 2, True, task, task, None, 1, input=input))
    follower.waiting = [Waiting("after", {"task_id": id, "status": "completed"}, 40) for id in "abc"]
    spoil(follower)
    violations = checker.violations(Evidence([history, follower], 35))
    assert {name for name, found in violations.items() if found} == checks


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
