"""One tenant's schedules fire every second, first in peace, and then while a large tenant is erased."""

import math
import time

from benchmarks.lab import Lab
from benchmarks.lateness import Figures, summarise
from benchmarks.seeding import literal, tidy
from benchmarks.systems import horus
from benchmarks.systems.base import names_of
from benchmarks.workloads.herds import Repeats
from tests.support.waiting import wait_for

ERASED = 100_000
FIRING = range(10)
PEACEFUL_SLOTS = 20
LONGEST_SECONDS = 1800
# After this a slot's callback counts as missing.
GRACE_SECONDS = 3


def beside_another_tenant(lab: Lab) -> Repeats:
    while True:
        with horus.installed(lab) as system:
            figures = _erase(lab, system)
        yield figures


def _erase(lab: Lab, system: horus.Horus) -> Figures:
    """Each of the erased schedules has one old run."""
    numbers, leaver = range(lab.scaled(ERASED)), system.originals.neighbour_id
    system.add_schedules(numbers, owner_id=literal(leaver))
    system.start("web", "beat", *horus.WORKERS)
    system.warm_up(numbers)
    system.seeder.add_history(numbers, days=1)
    system.settle()
    tidy(system.database)

    entries = [entry | {"cron": "* * * * * *"} for entry in horus.entries(lab, FIRING)]
    system.deployment.api("POST", "/entries", entries)
    # The first slots warm it up.
    first = math.ceil(time.time()) + 2
    peaceful = _lateness(lab, range(first, first + max(lab.scaled(PEACEFUL_SLOTS), 3)))

    began = time.time()
    erasure = system.deployment.api("DELETE", "/tenants/next-door", key=system.originals.operator_key)
    answered = time.time()
    finished = f"SELECT finished_at FROM accounts_erasure WHERE id = {literal(erasure['id'])}"
    ended = wait_for(lambda: system.ask(finished), LONGEST_SECONDS, "the erasure did not finish").timestamp()
    return {
        **_lateness(lab, range(math.ceil(began), math.ceil(ended) + 1)),
        **{f"without_{name}": peaceful[name] for name in ("p50_s", "p99_s", "last_s")},
        "answer_s": answered - began,
        "took_s": ended - began,
        "left": system.ask(f"SELECT count(*) FROM tasks_app_job WHERE owner_id = {literal(leaver)}"),
    }


def _lateness(lab: Lab, slots: range) -> Figures:
    time.sleep(max(slots[-1] + GRACE_SECONDS - time.time(), 0))
    return summarise({slot: lab.receiver.take(slot) for slot in slots}, names_of(FIRING), time.time())
