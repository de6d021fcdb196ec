import io
import sys

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from schedules import operations
from schedules.files import progress
from schedules.files.states import LEFT_ALONE, state_of
from schedules.inputs import ScheduleInput
from schedules.models import Change, Schedule
from schedules.operations import bulk_enable
from tasks_app.models import Agent, Job
from tasks_app.targets.agent import profiles
from tasks_app.targets.inputs import FIELDS_OF

HELPER = {"name": "helper", "model": "openai:gpt-5"}
SYNC = {"name": "sync", "cron": "every 5m", "handler_url": "https://shop.example/cron"}
BRIEF = {"name": "brief", "cron": "@every 90m", "agent": "helper", "prompt": "Sum up."}
TIDY = {"name": "tidy", "cron": "@daily", "task": "echo"}
COMMON = {
    "timezone": "Asia/Tokyo",
    "catch_up_policy": "all",
    "overlap": "skip",
    "jitter_secs": 20,
    "starts_at": "2026-07-01T00:00:00Z",
    "ends_at": "2030-01-01T00:00:00Z",
    "timeout_secs": 7,
    "max_attempts": None,
    "retry_delay_secs": 5,
    "retry_backoff": 1.5,
    "skip_dates": ["2027-12-24..2027-12-31", "2028-01-02"],
    "holidays": "DE-BY",
    "after_on": "always",
    "batch_secs": 9,
    "answer_links": "none",
    "metadata": {"user": "42", "on": "true", "note": ""},
    "deliver_to": ["https://shop.example/reports"],
    "alert_to": ["https://shop.example/alerts"],
}
OPTIONS = {
    "sync": {"method": "PUT", "headers": {"X-Key": "abc"}, "body": {"a": 1}},
    "tidy": {"payload": [1.5, True], "meter": "helper", "after": "sync", "webhook": "github"},
    "brief": {
        "gate": "echo",
        "watch": ["https://news.example/feed"],
        "remember": 2,
        "output_schema": {"type": "object"},
        "max_cost_usd": 0.000001,
        "daily_budget_usd": 1,
        "monthly_budget_usd": 20.5,
    },
}
FULL = [entry | COMMON | OPTIONS[entry["name"]] for entry in (SYNC, BRIEF, TIDY)]


def rows():
    return [list(model.objects.order_by("pk").values()) for model in (Agent, Job, Schedule, Change)]


def test_the_diff_tells_what_was_made_changed_and_deleted(file, stored):
    assert file.write(agents=[HELPER], schedules=[SYNC, BRIEF]).apply().out.splitlines() == [
        "+ agent helper: openai:gpt-5",
        "+ schedule sync: */5 * * * * in UTC",
        "+ schedule brief: @every 90m in UTC",
        "Applied: 3 created, 0 changed, 0 deleted, 0 unchanged.",
    ]
    file.write(agents=[HELPER | {"max_steps": 3}], schedules=[BRIEF | {"prompt": "Be brief."}])
    assert file.apply("--prune").out.splitlines() == [
        "~ agent helper",
        "    max_steps: 25 -> 3",
        "- schedule sync",
        "~ schedule brief",
        '    prompt: "Sum up." -> "Be brief."',
        "Applied: 0 created, 2 changed, 1 deleted, 0 unchanged.",
    ]
    assert [one["prompt"] for one in stored().values()] == ["Be brief."]
    assert set(Change.objects.values_list("way", flat=True)) == {"file"}


def test_a_second_apply_touches_no_row_even_with_slots_overdue(file, time):
    agent = HELPER | {"input_price": 0.1, "output_price": 3, "fallbacks": ["openai:other"]}
    file.write(agents=[agent], schedules=[*FULL, SYNC | {"name": "clamped", "timeout_secs": 10**7}]).apply()
    before = rows()
    time.advance(days=60)
    assert file.apply("--prune").out == "Applied: 0 created, 0 changed, 0 deleted, 5 unchanged.\n"
    assert rows() == before


def test_only_a_change_of_timing_moves_the_next_slot(file, time):
    file.write(schedules=[TIDY | {"payload": 1}]).apply()
    overdue = Schedule.objects.get().next_run_at
    time.advance(days=3)
    assert "payload: 1 -> true" in file.write(schedules=[TIDY | {"payload": True}]).apply().out
    assert Schedule.objects.get().next_run_at == overdue
    file.write(schedules=[TIDY | {"cron": "@hourly"}]).apply()
    assert Schedule.objects.get().next_run_at > time.now


def test_every_field_that_is_left_out_returns_to_what_a_new_schedule_has(file, stored, operator):
    assert {name for entry in FULL for name in entry} == set(ScheduleInput().fields) - {"kind", *LEFT_ALONE}
    file.write(agents=[HELPER | {"tools": ["ask_human"], "tenants": ["*"]}], schedules=FULL).apply()
    file.write(agents=[HELPER], schedules=[SYNC, BRIEF, TIDY]).apply()
    assert profiles.as_input(Agent.objects.get()) == profiles.as_input(Agent(**HELPER))
    for entry in (SYNC, BRIEF, TIDY):
        new = operations.create_schedule(operator, entry | {"name": f"new {entry['name']}"})
        assert stored()[entry["name"]] == state_of(new) | {"name": entry["name"], "owner": "admin"}
        assert set(FIELDS_OF[new.job.kind]) < set(state_of(new))


def test_a_schedule_may_change_its_kind_and_its_agent_be_replaced(file, stored):
    file.write(agents=[HELPER], schedules=[SYNC, BRIEF]).apply()
    changed = [entry | {"agent": "successor"} for entry in (BRIEF, BRIEF | {"name": "sync"})]
    file.write(agents=[HELPER | {"name": "successor"}], schedules=changed).apply("--prune")
    assert [(one["agent"], one["timeout_secs"]) for one in stored().values()] == [("successor", 300)] * 2
    assert Agent.objects.get().name == "successor"


def test_a_dry_run_shows_the_same_diff_and_keeps_nothing(file):
    file.write(schedules=[SYNC, TIDY]).apply()
    before = rows()
    shown = file.write(agents=[HELPER], schedules=[BRIEF, TIDY | {"payload": 1}]).apply(
        "--dry-run", "--prune"
    )
    assert rows() == before
    assert shown.out.replace("Dry run, nothing was kept", "Applied") == file.apply("--prune").out


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"cron": "61 * * * *"}, "schedule last: cron: "),
        ({"colour": "red"}, "schedule last: colour: Unknown field."),
        ({"task": "missing"}, "schedule last: task: No handler named missing"),
        ({"task": None}, "schedule last: Give exactly one target"),
        ({"owner": "nobody"}, "schedule last: owner: There is no account named nobody."),
        ({"owner": "owner", "task": "python"}, "schedule last: task: The account owner may not use"),
        ({"name": "brief"}, "schedule brief: name: It is in the file twice, first on line"),
        ({"payload": {"a": ["${NOT_SET}"]}}, "schedule last: payload: The variable NOT_SET is not set."),
    ],
)
def test_one_bad_entry_is_named_and_nothing_is_kept(file, owner, monkeypatch, options, last, cause):
    monkeypatch.setattr(progress, "CHUNK", 1)
    file.write(schedules=[SYNC, TIDY]).apply()
    before = rows()
    file.write(agents=[HELPER], schedules=[BRIEF, TIDY | {"payload": 1}, TIDY | {"name": "last"} | last])
    assert file.refused("--prune", *options).startswith(f"Line 13, {cause}")
    assert rows() == before


def test_pruning_takes_only_what_this_file_made(file, other_file, stored, operator):
    operations.create_schedule(operator, TIDY | {"name": "by hand"})
    profiles.create_agent(HELPER | {"name": "by hand"})
    other_file.write(schedules=[SYNC]).apply()
    file.write(
        agents=[HELPER, HELPER | {"name": "by hand"}], schedules=[SYNC, TIDY, TIDY | {"name": "by hand"}]
    )
    assert "--adopt takes them over: schedule sync, schedule by hand, agent by hand." in file.apply().err

    assert "kept without --prune: schedule tidy, agent helper." in file.write(schedules=[]).apply().err
    assert len(stored()) == 3
    file.apply("--prune")
    assert (sorted(stored()), Agent.objects.get().name) == (["by hand", "sync"], "by hand")


def test_a_named_file_may_move_and_a_file_may_adopt(file, other_file, stored, operator):
    operations.create_schedule(operator, SYNC)
    profiles.create_agent(HELPER)
    shown = file.write(name="shop", agents=[HELPER], schedules=[SYNC, TIDY]).apply("--adopt").out
    assert shown.count('applied_from: "" -> "shop"') == 2
    other_file.write(name="shop", schedules=[]).apply("--prune")
    assert (stored(), Agent.objects.count()) == ({}, 0)


def test_stdin_is_applied_but_prunes_only_with_a_name(file, horus, stored, monkeypatch):
    content = file.write(schedules=[TIDY]).path.read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    horus("apply", "-")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"schedules: []")))
    assert "Give it a name" in horus.refused("apply", "-", "--prune")
    assert list(stored()) == ["tidy"]


def test_an_agent_in_use_elsewhere_stops_the_pruning(file, stored, operator):
    file.write(agents=[HELPER], schedules=[TIDY]).apply()
    operations.create_schedule(operator, BRIEF)
    assert "use the agent helper, such as brief" in file.write(schedules=[]).refused("--prune")
    assert sorted(stored()) == ["brief", "tidy"]


def test_a_pause_stands_until_the_file_says_otherwise(file, horus, stored):
    file.write(schedules=[TIDY | {"enabled": False}]).apply()
    horus("schedule", "enable", "--all")
    assert "the file says enabled: false: schedule tidy." in file.apply().err
    assert "left so" in file.write(schedules=[TIDY]).apply().err
    assert not stored()["tidy"]["enabled"]
    assert "enabled: false -> true" in file.write(schedules=[TIDY | {"enabled": True}]).apply().out


def test_no_file_lifts_a_suspension(file):
    file.write(schedules=[TIDY]).apply()
    Schedule.objects.update(enabled=False, suspended_reason="The owner is gone.")
    assert "Suspended" in file.write(schedules=[TIDY | {"enabled": True, "payload": 2}]).apply().err
    schedule = Schedule.objects.get()
    assert (schedule.enabled, schedule.suspended_reason, schedule.job.payload) == (
        False,
        "The owner is gone.",
        2,
    )


def test_owners_keep_their_names_limits_and_rights(file, owner, settings):
    settings.SCHEDULE_MAX_PER_OWNER = 1
    theirs = TIDY | {"owner": "owner"}
    assert "+ schedule tidy of owner" in file.write(schedules=[theirs, TIDY]).apply().out
    assert "at most 1 schedules" in file.write(schedules=[theirs | {"name": "renamed"}]).refused()
    file.apply("--prune")
    owner.groups.clear()
    assert "no role" in file.write(schedules=[theirs | {"name": "renamed", "payload": 1}]).refused()
    file.write(schedules=[theirs | {"name": "renamed", "enabled": False}]).apply()


def test_an_owners_credentials_outlast_a_rename(file, owner, monkeypatch, django_capture_on_commit_callbacks):
    released = []
    monkeypatch.setattr(operations.owners, "release", released.append)
    file.write(schedules=[TIDY | {"owner": "owner"}]).apply()
    for schedules, expected in (([TIDY | {"owner": "owner", "name": "renamed"}], []), ([], [owner])):
        with django_capture_on_commit_callbacks(execute=True):
            file.write(schedules=schedules).apply("--prune")
        assert released == expected


def test_a_programs_entry_is_not_taken_over(file, api, operator):
    api(operator).post("/entries", TIDY)
    assert "name: It is held by an entry" in file.write(schedules=[TIDY]).refused()


def test_secrets_are_stored_but_never_printed(file, stored, monkeypatch):
    url = "https://shop.example/cron?token="
    monkeypatch.setenv("KEY", "hunter-one")
    entry = SYNC | {"handler_url": url + "hunter", "headers": {"A": "hunter"}, "body": {"key": "${KEY}"}}
    printed = [file.write(schedules=[entry]).apply()]
    monkeypatch.setenv("KEY", "hunter-two")
    printed += [
        file.write(schedules=[entry | {"handler_url": url + "hunter2", "headers": {"A": "***"}}]).refused()
    ]
    printed += [file.write(schedules=[entry | {"handler_url": url + "hunter2"}]).apply()]
    printed += [file.write(schedules=[TIDY | {"task": "${KEY}"}]).refused()]
    assert "hunter" not in repr(printed)
    assert "handler_url: changed (not shown)" in printed[2].out
    assert (stored()["sync"]["headers"], stored()["sync"]["body"]) == ({"A": "hunter"}, {"key": "hunter-two"})


def test_statements_do_not_grow_with_the_schedules_of_a_chunk(file, horus, operator, monkeypatch):
    def statements(count):
        names = [f"{count}-{number}" for number in range(count)]
        entries = [entry | {"name": entry["name"] + name} for entry in (SYNC, BRIEF) for name in names]
        with CaptureQueriesContext(connection) as seen:
            for payload in (1, 2):
                changed = [entry | {"enabled": False, "retry_delay_secs": payload} for entry in entries]
                file.write(schedules=changed).apply()
            assert horus("schedule", "enable", "--all").out.startswith(f"Enabled {2 * count} ")
        return len(seen)

    profiles.create_agent(HELPER)
    assert statements(2) == statements(30)


def test_switching_all_goes_through_every_chunk(file, horus, stored, monkeypatch):
    monkeypatch.setattr(bulk_enable, "CHUNK", 2)
    file.write(schedules=[TIDY | {"name": name, "enabled": False} for name in "abcde"]).apply()
    assert horus("schedule", "enable", "--all").out == "Enabled 5 schedules of admin.\n"
    assert not Schedule.objects.filter(wake_at=None).exists()


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(file, monkeypatch):
    assert file.write(schedules=[TIDY]).apply().err == ""
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    printed = file.write(schedules=[TIDY, SYNC]).apply()
    assert "Writing" in printed.err and "100%" in printed.err
    assert "\x1b" not in printed.out
