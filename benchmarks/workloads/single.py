"""One schedule that fires every second, on a system with nothing else to do."""

import math
import time

from benchmarks.lab import Lab
from benchmarks.lateness import tally
from benchmarks.systems import embedded, horus
from benchmarks.workloads.herds import Repeats
from tests.support.deployment import Deployment

SLOTS = 10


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
        yield tally({slot: lab.receiver.take(slot) for slot in slots}, ["one"], time.time())
        first = slots.stop
