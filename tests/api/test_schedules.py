import pytest

from tasks_app.models import Agent
from tests.support import engine

URL = "https://shop.example/cron"


def create(client, **fields):
    return client.post("/schedules", {"name": "report", "cron": "0 9 * * *", **fields})


def test_a_schedule_is_created_listed_changed_and_deleted(api, owner, time):
    client = api(owner)
    response = create(client, task="echo", payload={"rows": 1}, cron="every 6h")
    schedule = response.json()
    expected = {
        "name": "report",
        "kind": "task",
        "cron": "0 */6 * * *",
        "timezone": "UTC",
        "enabled": True,
        "suspended_reason": None,
        "catch_up_policy": "coalesce",
        "overlap": "skip",
        "max_attempts": 3,
        "retry_delay_secs": 30,
        "timeout_secs": 300,
        "owner": "owner",
        "task": "echo",
        "payload": {"rows": 1},
        "handler_url": None,
        "agent": None,
        "next_run_at": "2026-06-01T18:00:00Z",
        "last_run_at": None,
        "last_success_at": None,
        "last_trace_id": None,
        "upcoming": ["2026-06-01T18:00:00Z", "2026-06-02T00:00:00Z", "2026-06-02T06:00:00Z"],
        "created_at": "2026-06-01T12:00:30Z",
        "updated_at": "2026-06-01T12:00:30Z",
    }
    assert response.status_code == 201
    assert {name: schedule[name] for name in expected} == expected
    assert client.get("/schedules").json() == {
        "schedules": [schedule],
        "next": None,
        "can_schedule": True,
        "can_view_tenant": False,
    }
    assert list(create(client, task="echo").json()["errors"]) == ["name"]
    path = f"/schedules/{schedule['id']}"
    assert client.patch(path, {"name": "renamed"}).json() == schedule | {"name": "renamed"}
    assert [client.delete(path).status_code, client.get(path).status_code] == [204, 404]


def test_fields_answer_to_their_other_names(api, operator):
    Agent.objects.create(name="writer", model="openai:any")
    for agent, cron in (("agentId", "schedule"), ("agent_profile_name", "cron_expression")):
        fields = {"name": agent, agent: "writer", cron: "@hourly", "prompt": "Write."}
        created = api(operator).post("/schedules", fields).json()
        assert (created["agent"], created["cron"], created["max_attempts"]) == ("writer", "0 * * * *", 1)
    assert "Given twice" in create(api(operator), task="echo", schedule="@hourly").json()["detail"]


@pytest.mark.parametrize(
    "target",
    [
        {},
        {"task": "echo", "handler_url": URL},
        {"task": "echo", "prompt": "Write."},
        {"task": "echo", "kind": "http"},
        {"agent": "missing", "prompt": "Write."},
        {"handler_url": "ftp://shop.example/cron"},
        {"handler_url": URL, "headers": {"webhook-id": "mine"}},
        {"handler_url": URL, "headers": {"X-Key": "a\r\nb"}},
        {"handler_url": URL, "method": "TRACE"},
    ],
)
def test_anything_but_one_whole_target_is_refused(api, shop, target):
    assert create(api(shop), **target).status_code == 400


def test_a_url_outside_the_rules_is_forbidden_on_every_way_in(api, shop):
    client = api(shop)
    path = f"/schedules/{create(client, handler_url=URL).json()['id']}"
    for url in (
        "https://shop.example.other.test/cron",
        f"{URL}-admin",
        f"{URL}/../admin",
        f"{URL}/a\\b",
        f"{URL}#part",
        "https://user:password@shop.example/cron",
    ):
        responses = [
            create(client, name="other", handler_url=url),
            client.patch(path, {"handler_url": url}),
            client.post("/tasks", {"handler_url": url}),
            client.post("/entries", {"name": "other", "cron": "@daily", "handler_url": url}),
        ]
        assert [response.status_code for response in responses] == [403] * 4, url


def test_timeouts_are_brought_to_the_nearest_bound(api, shop, operator):
    cases = [
        (shop, {"task": "echo"}, -5, 1),
        (shop, {"task": "echo"}, 10**30, 1800),
        (shop, {"handler_url": URL}, 61, 60),
        (operator, {"handler_url": URL}, 10**6, 86_400),
    ]
    for account, target, asked, bound in cases:
        created = create(api(account), name=str(asked), timeout_secs=asked, **target)
        assert created.json()["timeout_secs"] == bound


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [({}, (60, 3)), ({"timeout_secs": 5, "max_attempts": None}, (5, None)), ({"timeout_secs": 900}, (60, 3))],
)
def test_a_new_kind_of_target_keeps_the_limits_that_were_chosen(api, shop, chosen, expected):
    id = create(api(shop), task="echo", payload=1, **chosen).json()["id"]
    changed = api(shop).patch(f"/schedules/{id}", {"handler_url": URL}).json()

    assert (changed["kind"], changed["task"], changed["payload"]) == ("http", None, None)
    assert (changed["timeout_secs"], changed["max_attempts"]) == expected


def test_masked_secrets_may_be_sent_back_but_not_moved_to_another_url(api, shop, manager):
    created = create(api(shop), handler_url=f"{URL}?key=s3cret", headers={"X-Key": "t0ken"}).json()
    path, admin = f"/schedules/{created['id']}", api(manager)
    [listed] = admin.get("/schedules?scope=tenant").json()["schedules"]
    masked = {"handler_url": f"{URL}?***", "headers": {"X-Key": "***"}}

    assert (
        listed == created | masked == admin.patch(path, masked).json() | {"updated_at": listed["updated_at"]}
    )
    own = api(shop).get(path).json()
    assert (own["handler_url"], own["headers"]) == (f"{URL}?key=s3cret", {"X-Key": "***"})
    assert admin.patch(path, masked | {"handler_url": f"{URL}/new"}).status_code == 400
    assert admin.patch(path, {"handler_url": f"{URL}/new?***"}).status_code == 400
    assert admin.patch(path, {"handler_url": f"{URL}/new"}).json()["headers"] == {}


def test_run_now_works_while_disabled_leaves_the_clock_and_refuses_to_overlap(api, owner, time):
    client = api(owner)
    schedule = create(client, task="echo", enabled=False).json()
    path = f"/schedules/{schedule['id']}"
    response = client.post(f"{path}/runs")
    works = engine.start()

    assert (response.status_code, response.json()["status"]) == (201, "queued")
    assert client.post(f"{path}/runs").status_code == 409
    engine.finish(works)
    [run] = client.get(f"{path}/runs").json()["runs"]
    assert (run["id"], run["status"], run["usage"]) == (response.json()["id"], "succeeded", None)
    assert client.get(f"/runs/{run['id']}").json() == run
    [task] = client.get(f"/tasks?schedule={schedule['id']}").json()["tasks"]
    assert (task["trigger"], task["schedule_id"], task["trace_id"]) == ("manual", schedule["id"], run["id"])
    [trace] = client.get("/traces").json()["traces"]
    assert (trace["trace_id"], trace["run_id"], trace["status"]) == (run["id"], run["id"], "success")
    after = client.get(path).json()
    assert (after["next_run_at"], after["last_trace_id"]) == (schedule["next_run_at"], run["id"])


def test_preview_gives_slots_in_utc_up_to_the_limit(api, owner):
    def preview(**fields):
        return api(owner).post("/schedules/preview", {"cron": "0 9 * * *", **fields})

    shown = preview(timezone="Asia/Kolkata", after="2030-01-01T00:00:00Z").json()
    assert shown["upcoming"] == [f"2030-01-0{day}T03:30:00Z" for day in (1, 2, 3)]
    assert "9:00" in shown["cron_description"]
    assert len(preview(cron="0 0 29 2 *", count=100, after="9000-01-01T00:00:00Z").json()["upcoming"]) == 100
    for bad in ({"count": 101}, {"cron": "every 90m"}, {"timezone": "CET+1"}, {"after": "2030-01-01T09:00"}):
        assert list(preview(**bad).json()["errors"]) == list(bad)
