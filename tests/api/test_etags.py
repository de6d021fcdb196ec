from functools import partial

import pytest

from horus.core import clock
from schedules.models import Schedule
from schedules.operations import create_schedule
from schedules.suspension import suspend
from tests.support import engine
from tests.support.racing import at_once, needs_row_locks

FIELDS = {"name": "sync", "cron": "* * * * *", "task": "echo"}


def if_match(value):
    return {"headers": {"If-Match": value}}


@pytest.fixture
def caller(api, operator):
    return api(operator)


@pytest.fixture
def path(operator):
    return f"/schedules/{create_schedule(operator, FIELDS).id}"


def test_the_etag_changes_with_an_edit_and_not_with_a_run(time, caller, worker):
    made = caller.post("/schedules", FIELDS)
    path = f"/schedules/{made.json()['id']}"
    edited = caller.patch(path, {"payload": 1})
    assert made["ETag"] != edited["ETag"]

    time.advance(minutes=1)
    engine.tick()
    worker.drain()
    read = caller.get(path, headers={"If-None-Match": edited["ETag"]})
    assert read.json()["last_success_at"]
    assert (read["ETag"], read["Cache-Control"]) == (edited["ETag"], "no-store")


def test_a_suspension_changes_the_etag(caller, path):
    before = caller.get(path)["ETag"]
    suspend({Schedule.objects.get().id: "Its owner has left."}, clock.now())
    assert caller.get(path)["ETag"] != before


@pytest.mark.parametrize("header", ["{}", "W/{}", '"other", {}', '"other",W/{}', "*"])
def test_a_matching_etag_lets_a_change_through(caller, path, header):
    edited = caller.patch(path, {"name": "new"}, **if_match(header.format(caller.get(path)["ETag"])))
    assert edited.json()["name"] == "new"
    assert caller.delete(path, **if_match(header.format(edited["ETag"]))).status_code == 204
    assert caller.delete(path, **if_match(header.format(edited["ETag"]))).status_code == 404


@pytest.mark.parametrize("header", ["{}", "W/{}", '"other", {}', "unquoted", ""])
def test_any_other_is_refused_and_changes_nothing(time, caller, path, header):
    stale = if_match(header.format(caller.get(path)["ETag"]))
    paused = caller.patch(path, {"enabled": False}).json()
    for refused in (caller.patch(path, {"enabled": True}, **stale), caller.delete(path, **stale)):
        assert refused.status_code == 412
        assert "edited since you read it" in refused.json()["detail"]
    assert caller.get(path).json() == paused


@needs_row_locks
def test_of_edits_at_once_with_one_etag_only_one_is_made(transactional_db, api, operator, path):
    read = if_match(api(operator).get(path)["ETag"])
    answers = at_once(partial(api(operator).patch, path, {"name": name}, **read) for name in "abcd")
    assert sorted(answer.status_code for answer in answers) == [200, 412, 412, 412]
    assert answers["abcd".index(Schedule.objects.get().job.name)].status_code == 200
