from urllib.parse import quote

import pytest

from horus.accounts.operations import create_account, update_account
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus
from tests.support import engine

URL = "https://shop.example/cron"


def entry(name="sync", **fields):
    return {"name": name, "schedule": "every 1m", "handler_url": URL, **fields}


def listed(client):
    return {entry["name"]: entry for entry in client.get("/entries?limit=1000").json()["tasks"]}


def drained_minutes():
    return [work.slot.minute for works in iter(engine.work, []) for work in works]


@pytest.fixture
def client(api, shop, time):
    return api(shop)


def test_an_entry_is_an_ordinary_schedule_that_loses_no_slot(client, time):
    assert client.post("/entries", entry(payload="ignored", timeout_secs=500)).json() == {"ok": True}
    registered_at = int(time.now.timestamp())
    time.advance(minutes=2)

    assert drained_minutes() == [1, 2]
    assert listed(client)["sync"] == {
        "name": "sync",
        "cron": "every 1m",
        "kind": "http",
        "handler_url": URL,
        "timeout_secs": 60,
        "enabled": True,
        "jitter_secs": 0,
        "alert_to": [],
        "registered_at": registered_at,
        "last_run": registered_at + 90,
    }
    [schedule] = client.get("/schedules").json()["schedules"]
    policy = [schedule[name] for name in ("timezone", "catch_up_policy", "max_attempts", "retry_delay_secs")]
    assert policy == ["UTC", "all", None, 30]


def test_later_slots_wait_for_one_that_fails(client, time):
    client.post("/entries", entry())
    time.advance(minutes=1)
    for attempt in range(1, 6):
        [work] = engine.work(Result(RunStatus.FAILED, error="Down."))
        assert (work.slot.minute, work.attempt, engine.work()) == (1, attempt, [])
        time.advance(seconds=30)

    assert listed(client)["sync"]["last_run"] is None
    assert drained_minutes() == [1, 2, 3, 4]


def test_the_same_name_replaces_every_field_but_keeps_its_age(client, time):
    client.post("/entries", entry())
    plain = listed(client)
    time.advance(hours=1)
    client.post("/entries", entry(task="echo", timeout_secs=9, enabled=False, timezone="Asia/Tokyo"))
    changed = {"kind": "task", "handler_url": None, "timeout_secs": 9, "enabled": False}

    assert listed(client)["sync"] == plain["sync"] | changed
    client.post("/entries", entry())
    assert listed(client) == plain
    assert client.get("/schedules").json()["schedules"][0]["timezone"] == "UTC"


@pytest.mark.parametrize(("cron", "minutes"), [("* * * * *", [1, 2, 3]), ("*/2 * * * *", [])])
def test_a_backlog_survives_a_pause_unless_the_timing_changes(client, time, cron, minutes):
    client.post("/entries", entry(schedule="* * * * *", enabled=False))
    time.advance(minutes=3)
    assert drained_minutes() == []
    client.post("/entries", entry(schedule=cron))

    assert drained_minutes() == minutes
    dropped = client.get("/tasks?status=cancelled").json()["tasks"]
    assert sum(task["missed_slots"] for task in dropped) == 3 - len(minutes)


@pytest.mark.parametrize(
    ("bad", "status"),
    [
        ({"schedule": "@daily", "handler_url": URL}, 400),
        ({"name": "bad", "handler_url": URL}, 400),
        ({"name": "bad", "schedule": "@daily"}, 400),
        (entry("bad", schedule="0 0 30 2 *"), 400),
        (entry("bad", task="undeclared"), 400),
        (entry("new"), 400),
        (entry("old/"), 400),
        (entry("a/../old"), 400),
        (entry("bad", handler_url="https://other.example/cron"), 403),
    ],
)
def test_a_list_with_one_bad_entry_changes_and_prunes_nothing(client, bad, status):
    client.post("/entries", entry("old"))
    response = client.post("/entries?prune=true", [entry("new"), bad])

    assert response.status_code == status
    assert response.json()["detail"].startswith("1")
    assert list(listed(client)) == ["old"]


def test_a_thousand_entries_take_few_statements_and_one_more_is_refused(
    client, django_assert_max_num_queries
):
    entries = [entry(str(number)) for number in range(1001)]

    assert "at most 1000" in client.post("/entries", entries).json()["detail"]
    for _ in ("created", "replaced"):
        with django_assert_max_num_queries(60):
            assert client.post("/entries", entries[:1000]).status_code == 200
    assert len(listed(client)) == 1000


def test_pruning_spares_ordinary_schedules_and_other_accounts(client, api, operator):
    api(operator).post("/entries", entry("theirs"))
    client.post("/schedules", entry("ordinary"))
    client.post("/entries", [entry("kept"), entry("pruned")])
    client.post("/entries?prune=true", [entry("kept")])

    assert [one["name"] for one in client.get("/schedules").json()["schedules"]] == ["kept", "ordinary"]
    client.post("/entries?prune=true", [])
    assert (list(listed(client)), list(listed(api(operator)))) == ([], ["theirs"])


def test_a_name_is_held_within_its_tenant(client, api):
    def app(name, tenant):
        return api(
            create_account({"name": name, "kind": "app", "tenant": tenant, "callback_prefixes": [URL]})
        )

    client.post("/entries", entry())
    client.post("/schedules", entry("ordinary"))
    neighbour = app("neighbour", "default")

    assert client.post("/entries", entry("ordinary")).status_code == 400
    assert client.delete("/entries/ordinary").json() == {"cancelled": False}
    assert neighbour.post("/entries", entry()).status_code == 400
    assert neighbour.delete("/entries/sync").json() == {"cancelled": False}
    assert app("stranger", "elsewhere").post("/entries", entry()).status_code == 200


@pytest.mark.parametrize("name", ["sync", "reports/daily", "50% é?#", " padded "])
def test_an_entry_is_cancelled_by_the_name_it_was_registered_with(client, name):
    client.post("/entries", entry(name))
    answers = [client.delete(f"/entries/{quote(name, safe='')}").json() for _ in range(2)]

    assert answers == [{"cancelled": True}, {"cancelled": False}]


def test_registering_again_is_refused_once_the_prefix_is_withdrawn(client, shop):
    client.post("/entries", entry())
    update_account(shop, {"callback_prefixes": []})

    assert client.post("/entries", entry()).status_code == 403


def test_limits_hold_for_entries_too(client, api, operator, settings):
    settings.HORUS_APP_MAX_SCHEDULES = 1
    api(operator).post("/entries", entry("long", task="echo", timeout_secs=86_400))

    assert listed(api(operator))["long"]["timeout_secs"] == 1800
    assert client.post("/entries", [entry("a"), entry("b")]).status_code == 400
    assert [client.post("/entries?prune=true", [entry(name)]).status_code for name in "ab"] == [200, 200]


def test_registering_again_undoes_what_an_entry_cannot_say(client):
    client.post("/entries", entry())
    [schedule] = client.get("/schedules").json()["schedules"]
    client.patch(f"/schedules/{schedule['id']}", {"ends_at": "2020-01-01T00:00:00Z", "deliver_to": [URL]})

    client.post("/entries", entry())

    [schedule] = client.get("/schedules").json()["schedules"]
    assert (schedule["ends_at"], schedule["deliver_to"], len(schedule["upcoming"])) == (None, [], 3)
