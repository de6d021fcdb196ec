"""Schedules that come after another. The time starts at 12:00:30."""

import pytest

from horus.core.errors import ValidationError
from schedules import operations
from schedules.models import InboxItem
from tasks_app.lifecycle.work import Result
from tasks_app.models import Job, Outcome, RunStatus
from tests.schedules.inbox.conftest import drain
from tests.support import engine
from tests.support.plans import FAILURE, Plan

ENDINGS = ("success", "failure", "always")


@pytest.fixture
def leader(time, operator):
    return Plan(operator, name="export", max_attempts=2, retry_delay_secs=0)


def follower_of(leader, **fields):
    return Plan(leader.owner, **{"cron": None, "after": leader.row.job.name, **fields})


@pytest.mark.parametrize(
    ("results", "started"),
    [
        ([Result(RunStatus.SUCCEEDED)], {"success", "always"}),
        ([FAILURE, Result(RunStatus.SUCCEEDED)], {"success", "always"}),
        ([Result(RunStatus.SUCCEEDED, outcome=Outcome.NOTHING)], {"always"}),
        ([FAILURE, FAILURE], {"failure", "always"}),
        ([Result(RunStatus.CANCELLED)], {"always"}),
    ],
)
def test_each_ending_starts_its_followers_once(leader, results, started):
    followers = {ending: follower_of(leader, after_on=ending) for ending in ENDINGS}
    leader.run_now()
    for result in results:
        engine.finish(works := engine.start(), result)
    # As after a commit whose answer was lost.
    engine.finish(works, results[-1])
    drain()

    for ending, follower in followers.items():
        assert follower.history == ["after completed"] * (ending in started)


def test_a_follower_is_told_the_ending_through_a_rename_and_not_of_a_trial(time, leader, api):
    follower = follower_of(leader)
    leader.edit(name="nightly")
    operations.run_now(leader.owner, leader.id, {"deliver": False})
    drain()
    time.set("2026-06-01T12:01")
    (work,) = engine.work(Result(RunStatus.SUCCEEDED, {"rows": 3}))
    drain()

    client = api(leader.owner)
    assert client.get(f"/schedules/{follower.id}").json()["after"] == "nightly"
    assert client.get(f"/tasks/{follower.tasks.get().pk}").json()["input"] == {
        "schedule": "nightly",
        "task_id": str(work.task_id),
        "slot": "2026-06-01T12:01:00Z",
        "status": "completed",
        "output": {"rows": 3},
        "error": None,
    }


def test_an_output_that_is_too_large_for_an_input_is_cut(leader):
    follower = follower_of(leader)
    leader.run_now()
    engine.work(Result(RunStatus.SUCCEEDED, "ü" * 200_000))
    drain()
    assert follower.tasks.get().input["output"].endswith("ü… [cut: 180,000 more characters]")


def test_a_cycle_and_someone_elses_schedule_are_refused(leader, owner):
    last = follower_of(follower_of(leader), name="last")
    for name in ("export", "last"):
        with pytest.raises(ValidationError, match="cycle"):
            leader.edit(after=name)
    with pytest.raises(ValidationError, match="owner has no schedule named export"):
        Plan(owner, cron=None, after="export")
    last.edit(after=None)
    leader.edit(after="last")


def test_deleting_a_leader_suspends_those_that_nothing_else_starts(leader):
    stranded, timed = follower_of(leader), follower_of(leader, cron="@daily")
    leader.delete()
    assert stranded.row.suspended_reason == "It came after export, which was deleted."
    assert (timed.row.enabled, timed.row.after_id, stranded.row.after_id) == (True, None, None)


def test_an_input_whose_follower_was_deleted_as_it_came_is_removed(leader):
    follower = follower_of(leader)
    leader.run_now()
    engine.finish(engine.start())
    late = InboxItem.objects.get()
    follower.delete()
    late.save()

    drain()
    assert (InboxItem.objects.count(), Job.objects.count()) == (0, 1)
