import shlex
from types import SimpleNamespace
from uuid import uuid4

import pytest

from schedules.models import Schedule
from tasks_app.lifecycle.work import Result
from tasks_app.management import waiting
from tasks_app.models import Agent, Awaiting, Process, Role, Run, RunStatus, Task, Usage
from tests.support import engine

DAILY = ("--cron", "@daily", "--task", "echo")


def test_every_option_reaches_its_field(horus):
    typed = """schedule create hook --cron 'every 5m' --timezone Europe/Paris --url https://shop.example/cron
        --method put --header 'X-Key: a:b' --body hello --catch-up all --overlap skip --timeout 9
        --max-attempts unlimited --retry-delay 0 --disabled"""
    expected = {
        "cron": "*/5 * * * *",
        "timezone": "Europe/Paris",
        "method": "PUT",
        "body": "hello",
        "catch_up_policy": "all",
        "overlap": "skip",
        "timeout_secs": 9,
        "max_attempts": None,
        "retry_delay_secs": 0,
        "enabled": False,
        "headers": {"X-Key": "***"},
    }
    assert horus.json(*shlex.split(typed)).items() >= expected.items()
    assert Schedule.objects.get().job.headers == {"X-Key": "a:b"}

    cleared = horus.json("schedule", "edit", "hook", "--header", "", "--body", "")
    assert cleared.items() >= (expected | {"headers": {}, "body": None}).items()


def test_json_is_what_the_api_answers(horus, brief, api, operator):
    horus("schedule", "run", "brief")
    client, path = api(operator), f"/schedules/{brief['id']}"
    assert horus.json("schedule", "show", "brief") == client.get(path).json()
    assert horus.json("schedule", "list")["schedules"] == client.get("/schedules").json()["schedules"]
    assert horus.json("schedule", "runs", "brief") == client.get(f"{path}/runs").json()


def test_a_schedule_is_renamed_and_deleted(horus, brief):
    assert horus.json("schedule", "edit", "brief", "--name", "digest")["id"] == brief["id"]
    horus("schedule", "create", "other", *DAILY)
    assert horus.refused("schedule", "edit", "other", "--rename", "digest").startswith("--rename: ")
    horus("schedule", "delete", "digest")
    assert [str(schedule) for schedule in Schedule.objects.all()] == ["other"]


def test_times_are_in_the_schedules_zone(horus, brief):
    assert "Mon 2026-06-01 21:01:00 JST" in horus("schedule", "list").out
    assert "Mon 2026-06-01 21:03:00 JST" in horus("schedule", "show", "brief").out


def test_a_schedule_with_a_broken_zone_is_still_shown(horus, brief):
    Schedule.objects.update(timezone="Nowhere")
    assert "12:01:00 UTC" in horus("schedule", "list").out
    assert "Nowhere" in horus("schedule", "show", "brief").out


def test_other_owners_are_listed_on_request_and_within_the_accounts_sight(horus, brief, shop):
    def names(*options):
        return {schedule["name"] for schedule in horus.json("schedule", "list", *options)["schedules"]}

    horus("schedule", "create", "stock", *DAILY, "--owner", "shop")
    assert names() == {"brief"}
    assert "--all-owners" in horus("schedule", "list").err
    assert names("--all-owners") == {"brief", "stock"}
    assert names("--all-owners", "--owner", "shop") == {"stock"}


def test_a_list_says_when_it_was_cut(horus, brief, time):
    time.advance(seconds=1)
    horus("schedule", "create", "newer", *DAILY)
    cut = horus("schedule", "list", "--limit", 1)
    assert "newer" in cut.out and "brief" not in cut.out and "--limit" in cut.err
    assert "cursor=" in horus.json("schedule", "list", "--limit", 1)["next"]
    assert horus("schedule", "list", "--limit", 2).err == ""


def test_all_switches_the_accounts_own_schedules_and_goes_on_past_a_refusal(horus, brief, shop):
    def enabled():
        return {str(schedule) for schedule in Schedule.objects.filter(enabled=True)}

    horus("schedule", "create", "other", *DAILY)
    horus("schedule", "create", "stock", *DAILY, "--owner", "shop")
    assert "Disabled 2 schedules" in horus("schedule", "disable", "--all").out
    assert enabled() == {"stock"}

    Schedule.objects.filter(pk=brief["id"]).update(timezone="Nowhere")
    printed = horus.attempt("schedule", "enable", "--all")
    assert printed.code == 1 and "brief: " in printed.err
    assert enabled() == {"stock", "other"}


def test_runs_shows_results_and_skipped_slots(horus, brief, time):
    time.advance(minutes=3)
    engine.work(Result(RunStatus.SUCCEEDED, "all\x1b[2J\nwell"))
    time.advance(minutes=1)
    engine.work(Result.failure("It broke.", retryable=False))
    _, failed, *older = horus("schedule", "runs", "brief").out.splitlines()
    assert "failed" in failed and failed.endswith("It broke.")
    assert sorted(line.rpartition("  ")[2] for line in older) == [
        "all\ufffd[2J well",
        "missed: 2 slots, until Mon 2026-06-01 21:02:00 JST",
    ]


@pytest.mark.parametrize(("cost", "shown"), [("0.00125", "$0.001250"), (None, "unknown")])
def test_runs_shows_tokens_and_cost(horus, operator, time, cost, shown):
    Agent.objects.create(name="helper", model="openai:gpt-5")
    horus("schedule", "create", "brief", "--cron", "@daily", "--profile", "helper", "--prompt", "Hello")
    Usage.objects.create(
        id=uuid4(),
        run_id=horus.json("schedule", "run", "brief")["id"],
        owner_id=operator.pk,
        tenant_id=operator.tenant_id,
        input_tokens=120,
        output_tokens=7,
        cost_usd=cost,
        created_at=time.now,
    )
    assert {"120/7", shown} <= set(horus("schedule", "runs", "brief").out.split())


def test_preview_needs_no_database(horus_without_database):
    shown = horus_without_database(
        "schedule", "preview", "0 9 * * *", "--timezone", "Asia/Tokyo", "--count", 5
    )
    assert shown.out.count("09:00:00 JST") == 5


def test_without_a_server_create_warns_and_wait_queues_nothing(horus):
    assert "nothing will fire yet" in horus("schedule", "create", "brief", *DAILY).err
    assert "horus serve" in horus.refused("schedule", "run", "brief", "--wait")
    assert not Task.objects.exists()


def test_create_warns_only_when_nothing_would_run_it(horus, heartbeats_of_a_server):
    assert horus("schedule", "create", "served", *DAILY).err == ""
    Process.objects.filter(role=Role.BEAT).update(duties=[])
    assert "No beat that fires" in horus("schedule", "create", "unfired", *DAILY).err
    Process.objects.filter(role=Role.WORKER).update(duties=["http"])
    assert "queue task" in horus("schedule", "create", "unserved", *DAILY).err


@pytest.fixture
def wait_while(horus, brief, heartbeats_of_a_server, monkeypatch):
    """Types `run --wait`, and does something in place of each of its naps."""

    def wait(happening):
        monkeypatch.setattr(waiting, "time", SimpleNamespace(sleep=lambda seconds: happening()))
        return horus.attempt("schedule", "run", "brief", "--wait")

    return wait


@pytest.mark.parametrize(
    ("result", "code", "out", "err"),
    [
        (Result(RunStatus.SUCCEEDED, "two\nlines\x07"), 0, "two\nlines\ufffd\n", ""),
        (Result.failure("It broke."), 1, "", "failed: It broke.\n"),
        (Result(RunStatus.PAUSED, question="Why?", awaiting=Awaiting.ANSWER), 0, "Why?\n", " TEXT\n"),
    ],
)
def test_wait_reports_how_the_run_ended(wait_while, result, code, out, err):
    printed = wait_while(lambda: engine.work(result))
    assert (printed.code, printed.out) == (code, out)
    assert printed.err.endswith(err)


def test_wait_gives_up_when_the_server_dies(wait_while, time):
    printed = wait_while(lambda: time.advance(minutes=1))
    assert printed.code == 1 and "is unfinished" in printed.err
    assert Run.objects.get().status == RunStatus.QUEUED
