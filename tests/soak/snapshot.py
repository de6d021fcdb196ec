"""The soak runs a copy of the source, so that the checkout may change and a safeguard can be cut out."""

import shutil
from typing import NamedTuple

from tests.support.deployment import ROOT

PACKAGES = ("horus", "horus_server", "schedules", "tasks_app")


class Removal(NamedTuple):
    # The check that must notice.
    check: str
    path: str
    old: str
    new: str
    sql: str = ""


SAFEGUARDS = {
    "resending": Removal(
        "drained", "tasks_app/broker/dispatch.py", "lost += staging.resend(", "lost += 0 and staging.resend("
    ),
    "lease-expiry": Removal(
        "drained", "tasks_app/leases/expiry.py", "filter(overdue | unleased, ", "none().filter("
    ),
    "skip-records": Removal("accounted", "tasks_app/lifecycle/skips.py", "if not skips:", "if True:"),
    "catching-up": Removal(
        "ordered", "schedules/triggers/clock/catch_up.py", "situation.catch_up == CatchUp.ALL", "False"
    ),
    "stable-ids": Removal(
        "same-id",
        "tasks_app/targets/callback/executor.py",
        "str(work.task_id), timestamp",
        "str(work.run_id), timestamp",
    ),
    "one-at-a-time": Removal(
        "exclusive",
        "schedules/triggers/clock/catch_up.py",
        "if situation.busy_since:",
        "if False:",
        "DROP INDEX one_active_run_per_job",
    ),
    "self-fencing": Removal(
        "exclusive", "tasks_app/worker/lease.py", "SAFETY_SECONDS = 5", "SAFETY_SECONDS = -600"
    ),
    "tick-guard": Removal(
        "survived", "schedules/beat/scheduler.py", 'log_failure(logger, "A tick failed", error)', "raise"
    ),
    "rights": Removal(
        "obeyed", "tasks_app/worker/authorization.py", "= _why_not(work, work.job.owner)", "= None"
    ),
    "tool-begun": Removal(
        "one-effect", "tasks_app/targets/agent/loop/tool_calls.py", "self._checkpoint.begun = ", ""
    ),
    "event-retries": Removal("announced", "tasks_app/events/outbox.py", "ATTEMPTS = 34", "ATTEMPTS = 1"),
    "event-ids": Removal(
        "same-event", "tasks_app/events/executor.py", 'job.body["id"]', "str(execution.work.run_id)"
    ),
    "receipts": Removal(
        "hooked", "schedules/inbox/hooks.py", "names.items() if name]", "names.items() if False]"
    ),
    "one-input": Removal(
        "chained",
        "schedules/inbox/chains.py",
        "in ended if end.verdict in _FINAL",
        "in ended * 2 if end.verdict in _FINAL",
    ),
    "cursor": Removal(
        "backfilled",
        "schedules/backfill.py",
        "next_after(slot)",
        "upcoming(slot, 2)[-1] if backfill.started == 1 else backfill.clock.next_after(slot)",
    ),
}


def take(folder, without=()):
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in without:
        file = folder / SAFEGUARDS[name].path
        file.write_text(patched(file.read_text(), name))


def patched(source, without):
    removal = SAFEGUARDS[without]
    if source.count(removal.old) != 1:
        raise LookupError(f"{removal.path} must hold {removal.old!r} once, for {without} to be removed.")
    return source.replace(removal.old, removal.new)
