"""A model call under every kind of budget, with a short ledger and with a long one."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

from benchmarks.lab import Lab
from benchmarks.processes import call
from benchmarks.seeding import copy_row, numbered, tidy
from benchmarks.systems import horus
from benchmarks.workloads.herds import Repeats

SHORT, LONG = 1000, 1_000_000
CALLS = 200


def budget_check(lab: Lab) -> Repeats:
    """Each repeat adds its own calls to both ledgers."""
    with _with_ledger(lab, SHORT) as short, _with_ledger(lab, LONG) as long:
        while True:
            few, many = short(), long()
            yield {
                "times_short_check": many["check"] / few["check"],
                "times_short_record": many["record"] / few["record"],
                **{f"short_{name}_us": seconds * 1e6 for name, seconds in few.items()},
                **{f"long_{name}_us": seconds * 1e6 for name, seconds in many.items()},
            }


@contextmanager
def _with_ledger(lab: Lab, rows: int) -> Iterator[Callable[[], dict[str, float]]]:
    with horus.installed(lab) as system:
        # The search for calls like the present one has to pass over these.
        schedule_id = add_ledger(lab, system, rows, model="'another'")
        tidy(system.database)
        yield lambda: dict(json.loads(call(system.deployment, "budget_checks", schedule_id, str(CALLS))))


def add_ledger(lab: Lab, system: horus.Horus, rows: int, **columns: str) -> str:
    """Set every kind of budget on everything, and add this month's calls of a new agent's schedule.

    `columns` is SQL that may use n. Returns the schedule's id.
    """
    made = json.loads(call(system.deployment, "originals", "agent", horus.far_off(), lab.receiver.url))
    call(system.deployment, "budget_checks", made["schedule_id"], "1")
    rows, month = lab.scaled(rows), "date_trunc('month', now(), 'UTC')"
    changes = {
        "id": "gen_random_uuid()",
        "run_id": "md5((n / 5)::text)::uuid",
        "created_at": f"{month} + (now() - {month}) * n / {rows}",
    }
    copy_row(system.database, "tasks_app_usage", "true", numbered(range(rows)), changes | columns)
    system.database.execute("TRUNCATE tasks_app_total")
    for statement in import_module("tasks_app.migrations.0007_fill_totals").statements("postgresql"):
        system.database.execute(statement)
    return str(made["schedule_id"])
