from ipaddress import ip_network

import pytest

from tests.support import engine


def add(client, key=None, **fields):
    return client.post("/tasks", {"task": "echo", **fields}, headers={"Idempotency-Key": key} if key else {})


def test_a_one_off_waits_for_its_time_and_has_no_trace_until_then(api, shop, time):
    client = api(shop)
    response = add(client, title="Remind", description="Once.", run_at="2026-06-01T15:00:00+02:00")
    task = response.json()
    [run] = task["runs"]

    assert response.status_code == 201
    assert (task["title"], task["description"], task["trigger"]) == ("Remind", "Once.", "api")
    assert (task["status"], task["schedule_id"], task["slot"]) == ("pending", None, None)
    assert (run["due_at"], run["trace_id"]) == ("2026-06-01T13:00:00Z", None)
    time.set("2026-06-01T12:59:59")
    assert engine.work() == []
    assert client.get(f"/traces/{run['id']}").status_code == 404
    time.advance(seconds=1)
    engine.work()
    assert client.get(f"/tasks/{task['task_id']}").json()["status"] == "completed"
    assert client.get("/tasks?status=pending").json() == {"tasks": [], "next": None}
    assert client.get("/tasks?status=queued").status_code == 400


def test_an_idempotency_key_gives_its_account_the_first_task_even_at_the_limit(api, shop, owner, settings):
    settings.SCHEDULE_MAX_PER_OWNER = 1
    first = add(api(owner), "order-7").json()

    assert add(api(owner), "order-7", title="Again").json() == first
    assert add(api(shop), "order-7").json()["task_id"] != first["task_id"]
    assert "at most 1 unfinished" in add(api(owner), "order-8").json()["detail"]
    assert list(add(api(shop), "k" * 256).json()["errors"]) == ["Idempotency-Key"]


def test_cancelling_may_be_repeated_but_cannot_undo_an_ending(api, shop, time):
    client = api(shop)
    done = add(client).json()["task_id"]
    engine.work()
    waiting = add(client).json()["task_id"]

    assert [client.post(f"/tasks/{waiting}/cancel").json()["status"] for _ in range(2)] == ["cancelled"] * 2
    assert engine.work() == []
    assert client.post(f"/tasks/{done}/cancel").status_code == 409


@pytest.mark.parametrize(
    ("peer", "headers", "networks", "status"),
    [
        ("127.0.0.1", {}, None, 204),
        ("::1", {}, None, 204),
        ("::ffff:127.0.0.1", {}, None, 204),
        ("192.0.2.7", {}, None, 403),
        ("", {}, None, 403),
        ("192.0.2.7", {"X-Forwarded-For": "127.0.0.1"}, None, 403),
        ("127.0.0.1", {"X-Forwarded-For": "127.0.0.1"}, None, 403),
        ("::ffff:127.0.0.1", {"Forwarded": ""}, None, 403),
        ("192.0.2.7", {}, "192.0.2.0/24", 204),
        ("127.0.0.1", {}, "192.0.2.0/24", 403),
    ],
)
def test_only_a_listed_peer_deletes_a_task(api, operator, settings, peer, headers, networks, status):
    if networks:
        settings.HORUS_TASK_DELETE_NETWORKS = (ip_network(networks),)
    client = api(operator)
    path = f"/tasks/{add(client).json()['task_id']}"

    assert client.delete(path, REMOTE_ADDR=peer, headers=headers).status_code == status
    assert client.get(path).status_code == (404 if status == 204 else 200)
