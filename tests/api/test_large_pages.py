import tracemalloc

import pytest
from django.test import Client

from horus.core.api import paging
from horus.core.db import row_sizes
from tasks_app.lifecycle.work import Result
from tasks_app.models import Job, Run, RunStatus
from tests.support import engine

LARGE = "x" * 250_000


def pages(client, path, key):
    while path:
        page = client.get(path).json()
        yield page[key]
        path = page["next"] and page["next"].partition("/api")[2]


def add_schedules(client, count, **fields):
    bodies = (
        {"name": f"s{n}", "cron": "@daily", "handler_url": "https://shop.example/", **fields}
        for n in range(count)
    )
    return [client.post("/schedules", body).json()["id"] for body in bodies]


def peak_bytes(request):
    assert request().status_code == 200
    tracemalloc.start()
    try:
        request()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_large_schedules_come_in_short_pages_and_none_is_lost(api, operator):
    client = api(operator)
    ids = add_schedules(client, 20, body=LARGE)
    found = list(pages(client, "/schedules?limit=1000", "schedules"))
    assert [len(page) for page in found] == [7, 7, 6]
    assert [(each["id"], each["body"]) for page in found for each in page] == [
        (id, LARGE) for id in ids[::-1]
    ]


@pytest.mark.parametrize(("limit", "lengths"), [(1000, [7]), (7, [7]), (3, [3, 3, 1])])
def test_small_rows_fill_their_pages(api, operator, monkeypatch, limit, lengths):
    monkeypatch.setattr(row_sizes, "MEASURED_FIRST", 2)
    add_schedules(api(operator), 7)
    assert [len(page) for page in pages(api(operator), f"/schedules?limit={limit}", "schedules")] == lengths


def test_a_row_larger_than_a_page_has_one_to_itself(api, operator, monkeypatch):
    monkeypatch.setattr(paging, "MAX_PAGE_CHARACTERS", 1000)
    client = api(operator)
    [id] = add_schedules(client, 1)
    for _ in range(3):
        client.post(f"/schedules/{id}/runs", {})
        engine.work(Result(RunStatus.SUCCEEDED, LARGE))
    Job.objects.update(description=LARGE)
    for path, key in ((f"/schedules/{id}/runs", "runs"), ("/tasks", "tasks"), ("/traces", "traces")):
        assert [len(page) for page in pages(client, path, key)] == [1, 1, 1]


def test_a_tasks_runs_do_not_each_load_its_body(api, operator, time):
    client = api(operator)
    [id] = add_schedules(client, 1, body=LARGE, max_attempts=None, retry_delay_secs=0)
    task = client.post(f"/schedules/{id}/runs", {}).json()["task_id"]
    for _ in range(20):
        engine.work(Result.failure("No."))
    assert len(client.get(f"/tasks/{task}").json()["runs"]) == Run.objects.count() == 21
    assert peak_bytes(lambda: client.get(f"/tasks/{task}")) < 10 * len(LARGE)


def test_a_task_comes_with_as_many_of_its_latest_runs_as_fit_a_page(api, operator, time):
    client = api(operator)
    [id] = add_schedules(client, 1, max_attempts=None, retry_delay_secs=0)
    task = client.post(f"/schedules/{id}/runs", {}).json()["task_id"]
    for _ in range(9):
        engine.work(Result.failure("No."))
    Run.objects.update(output=LARGE)
    assert [run["attempt"] for run in client.get(f"/tasks/{task}").json()["runs"]] == [10, 9, 8, 7, 6, 5, 4]


def test_the_consoles_lists_do_not_load_bodies(api, operator):
    client, browser = api(operator), Client()
    for id in add_schedules(client, 20, body=LARGE):
        client.post(f"/schedules/{id}/runs", {})
    browser.force_login(operator)
    for screen in ("schedules/schedule", "tasks_app/task", "tasks_app/run"):
        assert peak_bytes(lambda screen=screen: browser.get(f"/admin/{screen}/")) < 15 * len(LARGE), screen
