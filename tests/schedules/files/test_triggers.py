"""Schedules without a clock, in files and on the command line."""

import re

import yaml

from schedules.models import Schedule
from tests.support import engine

HOOK = {"name": "hook", "webhook": "github", "task": "echo"}
AFTER = {"name": "after", "after": "hook", "after_on": "always", "task": "echo"}
BY_HAND = {"name": "by-hand", "cron": None, "task": "echo"}


def test_they_apply_in_any_order_and_export_as_they_were_written(file, horus):
    assert "shown only now" not in file.write(schedules=[AFTER, BY_HAND, HOOK]).apply("--dry-run").out
    applied = file.apply().out
    assert "+ schedule after: After hook ends" in applied
    secret = re.search("webhook_secret, shown only now: (.*)", applied)[1]

    exported = horus("export").out
    assert yaml.safe_load(exported)["schedules"] == [
        one | {"timezone": "UTC", "enabled": True} for one in (AFTER, BY_HAND, HOOK)
    ]
    assert "3 unchanged" in file.write(exported).apply().out
    assert Schedule.objects.get(job__name="hook").webhook_secret == secret


def test_a_secret_from_a_variable_is_never_shown(file, horus, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "first-secret")
    shown = (
        file.write(schedules=[HOOK | {"webhook_secret": "${HOOK_SECRET}"}]).apply().out + horus("export").out
    )
    assert "webhook_secret: ${HOOK_SECRET}" in shown
    shown += (
        file.write(schedules=[HOOK | {"webhook_secret": "second-secret"}]).apply().out + horus("export").out
    )
    assert "-secret" not in shown


def test_a_chain_can_be_turned_round_or_given_a_new_leader_but_not_closed(file, stored):
    file.write(schedules=[HOOK, AFTER]).apply()
    assert "cycle" in file.write(schedules=[HOOK | {"after": "after"}, AFTER]).refused()
    file.write(schedules=[HOOK | {"after": "after"}, BY_HAND | {"name": "after"}]).apply()
    file.write(schedules=[HOOK | {"after": "by-hand", "webhook": None}, BY_HAND]).apply("--prune")
    assert (stored()["hook"]["after"], stored()["hook"]["enabled"]) == ("by-hand", True)

    assert "--prune would delete by-hand" in file.write(schedules=[HOOK | {"after": "by-hand"}]).refused(
        "--prune"
    )


def test_pruning_detaches_a_follower_that_the_file_did_not_make(file, other_file, stored):
    file.write(schedules=[HOOK]).apply()
    other_file.write(schedules=[AFTER]).apply()
    file.write(schedules=[BY_HAND | {"after": "after"}]).apply("--prune")
    assert {name: one["after"] for name, one in stored().items()} == {"after": None, "by-hand": "after"}


def test_a_file_with_a_pause_stays_good_when_it_is_over(file, horus, time, stored):
    file.write(schedules=[BY_HAND | {"paused_until": "2026-06-02T00:00:00Z"}]).apply()
    assert "1 unchanged" in file.write(horus("export").out).apply().out
    time.advance(days=1)
    engine.tick()
    assert "1 unchanged" in file.apply().out
    assert stored()["by-hand"]["enabled"]


def test_the_command_line_says_what_starts_each(horus, time):
    made = horus("schedule", "create", "hook", "--webhook", "token", "--task", "echo").out
    assert re.search(r"hook: When its webhook is called\.\n.*/api/hooks/.*\n.*shown only now.*whsec_", made)
    horus("schedule", "create", "next", "--after", "hook", "--cron", "@daily", "--task", "echo")
    assert "Only by hand." in horus("schedule", "create", "idle", "--cron", "none", "--task", "echo").out
    assert "--cron, --webhook or --after" in horus.refused("schedule", "create", "none", "--task", "echo")
    assert "--cron none" in horus.refused("schedule", "edit", "next", "--cron", "")

    assert re.search("by hand.*, after hook.*webhook", horus("schedule", "list").out, re.S)
    assert "whsec_" not in horus("schedule", "show", "hook").out
    task_id = horus.json("schedule", "run", "idle", "--input", '{"n": 7}')["task_id"]
    assert '{"n": 7}' in horus("task", "show", task_id).out


def test_a_backfill_from_the_command_line(horus, time):
    horus("schedule", "create", "daily", "--cron", "@daily", "--task", "echo")
    backfill = ("schedule", "backfill", "daily")
    may = ("--from", "2026-05-01T00:00Z", "--to", "2026-05-31T23:59Z")
    assert horus(*backfill, *may, "--dry-run").out == "Would run 31 slots.\n"
    assert horus(*backfill, *may).out == "Running 31 slots.\n"
    engine.work()
    assert re.search("running.*1 of 31", horus(*backfill).out, re.S)
    assert horus.json(*backfill, "--cancel")["status"] == "cancelled"
