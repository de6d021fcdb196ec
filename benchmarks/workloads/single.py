"""One schedule that fires every second, on a system with nothing else to do."""

import math
import operator
import time
from itertools import count

from benchmarks.lab import Lab
from benchmarks.lateness import summarise
from benchmarks.systems import embedded, horus
from benchmarks.systems.base import DAY, POLL_SECONDS
from benchmarks.workloads.herds import Repeats
from tests.support.deployment import Deployment
from tests.support.waiting import wait_for

SLOTS = 300
BACKLOG = 200


def scaled_out(lab: Lab) -> Repeats:
    with horus.installed(lab) as system:
        system.start("web", "beat", "worker")
        system.deployment.key = system.originals.operator_key
        yield from _listen(lab, system.deployment)


def in_one_process(lab: Lab) -> Repeats:
    with embedded.serving(lab) as system:
        yield from _listen(lab, system.deployment)


def _listen(lab: Lab, deployment: Deployment) -> Repeats:
    deployment.api(
        "POST", "/schedules", {"name": "one", "cron": "* * * * * *", "handler_url": lab.receiver.url}
    )
    # The first slots warm it up.
    first = math.ceil(time.time()) + 2
    while True:
        slots = range(first, first + max(lab.scaled(SLOTS), 2))
        time.sleep(max(slots[-1] + 0.8 - time.time(), 0))
        yield summarise({slot: lab.receiver.take(slot) for slot in slots}, ["one"], time.time())
        first = slots.stop


def backlog(lab: Lab) -> Repeats:
    """One entry that fires every second, and is this many slots behind."""
    size = lab.scaled(BACKLOG)
    with horus.installed(lab) as system:
        system.start("web", "beat", "worker")
        entry = {"name": "one", "cron": "* * * * * *", "handler_url": lab.receiver.url}
        system.deployment.api("POST", "/entries", entry | {"enabled": False})
        for first in count(int(time.time()) - DAY, size):
            slots = range(first, first + size)
            system.database.execute(
                "UPDATE schedules_schedule SET enabled = true, next_run_at = to_timestamp(%(first)s), "
                "wake_at = now(), ends_at = to_timestamp(%(last)s) WHERE entry_cron IS NOT NULL",
                {"first": first, "last": slots[-1]},
            )
            while not lab.receiver.count(slots[-1]):
                time.sleep(POLL_SECONDS)
            times = [moment for slot in slots for moment in lab.receiver.take(slot).get("one", [])]
            wait_for(lambda: system.ask(horus.NOTHING_ACTIVE), 60, "the last run did not end")
            yield {
                "each_s": (times[-1] - times[0]) / max(size - 1, 1),
                "disordered": abs(len(times) - size) + sum(map(operator.gt, times, times[1:])),
            }
