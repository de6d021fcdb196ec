"""Intervals, a schedule's start and end, and jitter."""

import pytest

from horus.core.clock import iso
from schedules.models import Schedule
from tasks_app.models import Run, Task
from tests.support import engine


@pytest.fixture
def client(time, api, operator):
    return api(operator)


def create(client, cron, name="job", **fields):
    created = client.post("/schedules", {"name": name, "cron": cron, "task": "echo", **fields})
    assert created.status_code == 201, created.json()
    return created.json()


def edit(client, schedule, **fields):
    return client.patch(f"/schedules/{schedule['id']}", fields).json()


def times(schedule):
    return [moment[11:19] for moment in schedule["upcoming"]]


def test_an_interval_counts_from_creation_and_counts_what_it_missed(time, client):
    schedule = create(client, " @EVERY 90m")
    assert (schedule["cron"], schedule["cron_description"]) == ("@every 90m", "Every 90 minutes")
    assert times(schedule) == ["13:30:30", "15:00:30", "16:30:30"]
    time.advance(days=300)
    assert [work.slot for work in engine.work()] == [time.now]
    assert Task.objects.values_list("missed_slots", "missed_slots_exact").get(reason="missed") == (4799, True)


def test_an_interval_counts_from_its_start_whatever_the_wall_clock_does(client):
    schedule = create(client, "@every 1d", timezone="Europe/Rome", starts_at="2026-10-24T09:00:00+02:00")
    assert schedule["upcoming"] == [f"2026-10-{day}T07:00:00Z" for day in (24, 25, 26)]
    assert times(edit(client, schedule, cron="@every 7h", starts_at="2026-06-01T00:00:00Z"))[0] == "14:00:00"


@pytest.mark.parametrize(
    "cron", ["@every", "@every 0m", "@every 1h30m", "@every 2w", "@every 999999999d", "@every -1s"]
)
def test_a_bad_interval_is_refused(client, cron):
    assert "interval" in client.post("/schedules/preview", {"cron": cron}).json()["detail"]


def test_the_minimum_gap_binds_intervals(api, owner):
    refused = api(owner).post("/schedules", {"name": "job", "cron": "@every 299s", "task": "echo"})
    assert "299 seconds apart" in refused.json()["detail"]


def test_slots_lie_between_the_start_and_the_end(time, client):
    schedule = create(client, "@hourly", starts_at="2026-06-01T15:00:00Z", ends_at="2026-06-01T16:00:00Z")
    assert times(schedule) == ["15:00:00", "16:00:00"]
    time.advance(days=1)
    assert [work.slot.hour for work in engine.work()] == [16]
    assert Task.objects.get(reason="missed").missed_slots == 1
    ended = edit(client, schedule)
    assert (ended["next_run_at"], ended["upcoming"]) == (None, [])
    assert edit(client, schedule, ends_at=None)["next_run_at"] == "2026-06-02T13:00:00Z"
    assert "before starts_at" in edit(client, schedule, ends_at="2026-01-01T00:00:00Z")["detail"]


def test_a_new_end_keeps_a_due_slot_or_records_it(time, client):
    kept, dropped = create(client, "@hourly"), create(client, "@hourly", "other")
    time.advance(hours=1)
    edit(client, kept, ends_at="2026-06-01T13:00:00Z")
    edit(client, dropped, ends_at="2026-06-01T12:30:00Z")
    assert [work.job.name for work in engine.work()] == ["job"]
    assert Task.objects.get(reason="rescheduled").job.name == "other"


def test_jitter_spreads_a_herd_and_stays_before_the_next_slot(client):
    for number in range(40):
        create(client, "* * * * *", f"job-{number}", jitter_secs=3600)
    offsets = set(Schedule.objects.values_list("offset_secs", flat=True))
    assert len(offsets) > 10 and max(offsets) < 60


def test_a_jittered_schedule_fires_when_it_says_and_is_not_late(time, client):
    schedule = create(client, "@daily", jitter_secs=86_400, catch_up_policy="skip")
    offset = Schedule.objects.get().offset
    assert edit(client, schedule, name="renamed")["upcoming"] == schedule["upcoming"]

    for day, moment in enumerate(schedule["upcoming"], 2):
        time.set(moment.removesuffix("Z"))
        time.advance(microseconds=-1)
        assert engine.work() == [] and edit(client, schedule)["next_run_at"] == moment
        assert edit(client, schedule)["upcoming"][0] == moment
        time.advance(microseconds=1)
        (work,) = engine.work()
        assert work.slot == engine.at(f"2026-06-0{day}") == time.now - offset
        assert iso(Run.objects.get(pk=work.run_id).due_at) == moment
