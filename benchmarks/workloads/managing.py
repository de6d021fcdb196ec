"""Registering and listing schedules."""

import time
from itertools import count

from benchmarks.lab import Lab
from benchmarks.systems import horus
from benchmarks.workloads.herds import HERD, Repeats


def register(lab: Lab) -> Repeats:
    """Each repeat adds new entries to those of the last."""
    size, in_list = lab.scaled(HERD), min(lab.scaled(1000), 1000)
    with horus.installed(lab) as system:
        system.start("web", "beat")
        system.deployment.api("POST", "/entries", horus.entries(lab, [0]))
        for start in count(1, size):
            numbers = range(start, start + size)
            lists = [
                horus.entries(lab, numbers[first : first + in_list]) for first in range(0, size, in_list)
            ]
            began = time.perf_counter()
            for entries in lists:
                system.deployment.api("POST", "/entries", entries)
            seconds = time.perf_counter() - began
            stored = system.ask("SELECT count(entry_cron) FROM schedules_schedule")
            yield {"took_s": seconds, "missing": numbers.stop - stored}


def command_line(lab: Lab) -> Repeats:
    with horus.installed(lab) as system:
        system.add_schedules(range(lab.scaled(HERD)))
        system.database.execute("ANALYZE")
        while True:
            began = time.perf_counter()
            printed = system.deployment.horus("schedule", "list", "--owner", "shop").stdout
            yield {"took_s": time.perf_counter() - began, "listed": printed.count("job-")}
