"""What every route shares: errors, limits, paging and outages."""

import json
from uuid import uuid4

import pytest
from django.db import OperationalError, connection

from tasks_app.models import Job

SCHEDULE = {"name": "report", "cron": "@daily", "task": "echo"}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "n" * 201}, "200 characters"),
        ({"name": "a\nb"}, "control characters"),
        ({"name": 7}, "Not a valid string"),
        ({"cron": "1," * 400_000}, "500 characters"),
        ({"timezone": "z" * 900_000}, "64 characters"),
        ({"overlap": "z" * 900_000}, "[cut: "),
        ({"prompt": "p" * 100_001}, "100000 characters"),
        ({"payload": "p" * (256 * 1024 - 1)}, "256 KB"),
        ({"payload": "é" * 128 * 1024}, "256 KB"),
        ({"payload": nested(64)}, "64 deep"),
        ({"payload": {"a": ["\0"]}}, "NUL"),
        ({"payload": {"\ud800": 1}}, "surrogates"),
        ({"payload": float("nan")}, "finite"),
        ({"enabled": "no"}, "boolean"),
        ({"timeout_secs": "5"}, "integer"),
        ({"max_attempts": 0}, "greater than"),
        ({"colour": "red"}, "Unknown field"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else value,
)
def test_a_bad_field_is_refused_by_name_and_nothing_is_stored(api, operator, fields, cause):
    response = api(operator).post("/schedules", SCHEDULE | fields)

    assert response.status_code == 400
    assert list(response.json()["errors"]) == list(fields)
    assert cause in response.json()["detail"]
    assert len(response.content) < 4000
    assert not Job.objects.exists()


@pytest.mark.parametrize("payload", [nested(63), "p" * (256 * 1024 - 2), 0, False, "", "12"], ids=type)
def test_input_at_the_limits_is_kept_exactly(api, operator, payload):
    created = api(operator).post("/schedules", SCHEDULE | {"name": "n" * 200, "payload": payload}).json()

    stored = api(operator).get(f"/schedules/{created['id']}").json()["payload"]
    assert json.dumps(stored) == json.dumps(payload)


@pytest.mark.parametrize("path", ["/schedules", "/schedules/preview", "/tasks", "/entries"])
def test_a_body_that_is_no_json_object_or_too_large_is_refused(api, operator, path):
    client = api(operator)
    for body in (b"", b"{", b"null", b"7", b"[null]", b'"\xff"', b"[" * 100_000, b"9" * 5000):
        response = client.post(path, body)
        assert (response.status_code, set(response.json())) == (400, {"detail", "errors"}), body[:10]
    too_large = client.post(path, b" " * (1024 * 1024 + 1))
    assert (too_large.status_code, list(too_large.json())) == (413, ["detail"])
    assert client.client.post(f"/api{path}", {"name": "form"}).status_code == 415


def test_every_error_has_a_detail(api, operator):
    client = api(operator)
    responses = [
        api(None).get("/schedules"),
        client.get("/nowhere"),
        client.get("/schedules/not-an-id"),
        client.get(f"/runs/{uuid4()}"),
        client.call("PUT", "/schedules"),
        client.get("/schedules", HTTP_HOST="elsewhere.example"),
    ]
    assert [response.status_code for response in responses] == [401, 404, 404, 404, 405, 400]
    assert all(response.json()["detail"] for response in responses)


def test_a_trailing_slash_is_tolerated_without_a_redirect(api, operator):
    assert api(operator).post("/schedules/", SCHEDULE).status_code == 201


def test_pages_are_newest_first_keep_their_filter_and_miss_nothing_as_rows_arrive(api, operator):
    client = api(operator)
    for number in range(4):
        client.post("/tasks", {"task": "echo", "title": str(number)})
    first = client.get("/tasks?limit=2&status=pending").json()
    client.post("/tasks", {"task": "echo", "title": "late"})
    second = client.client.get(first["next"]).json()

    assert [task["title"] for task in first["tasks"] + second["tasks"]] == ["3", "2", "1", "0"]
    assert "status=pending" in first["next"]
    assert second["next"] is None


@pytest.mark.parametrize("path", ["/schedules", "/tasks", "/traces", "/entries"])
def test_a_bad_limit_or_cursor_is_refused(api, operator, path):
    for name, value in (("limit", "0"), ("limit", "1001"), ("limit", "x"), ("cursor", "x")):
        assert list(api(operator).get(f"{path}?{name}={value}").json()["errors"]) == [name]


def test_an_unreachable_database_is_a_503(api, operator):
    def fail(*arguments):
        raise OperationalError("connection to db.internal failed")

    with_key, with_session = api(operator), api(None)
    with_session.client.force_login(operator)
    with connection.execute_wrapper(fail):
        responses = [
            with_key.get("/schedules"),
            with_key.post("/entries", SCHEDULE),
            with_key.get("/health"),
            with_key.get("/health/scheduler"),
            with_session.get("/tasks"),
        ]

    for response in responses:
        assert (response.status_code, response.json()) == (503, {"detail": "The database is unavailable."})


def test_health_needs_no_key_takes_any_host_and_says_why_it_is_stalled(api):
    health = api(None).get("/health", HTTP_HOST="pod-7")
    scheduler = api(None).get("/health/scheduler", HTTP_HOST="pod-7")

    assert (health.status_code, health.json()["status"], health.json()["scheduler"]) == (200, "ok", "stalled")
    assert scheduler.status_code == 503
    assert "beat" in scheduler.json()["detail"].lower()
