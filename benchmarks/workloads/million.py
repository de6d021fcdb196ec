"""A herd, an idle beat and the API's lists, among a million idle schedules and a million old runs."""

import time

from benchmarks.lab import Lab
from benchmarks.lateness import Figures
from benchmarks.meter import Meter
from benchmarks.systems import horus
from benchmarks.workloads.herds import HERD, Repeats

IDLE_PER_DUE = 100
# As long as beat's slowest round, so that each window holds one.
IDLE_SECONDS = 5


def crowded(lab: Lab) -> Repeats:
    numbers = range(lab.scaled(HERD) * (IDLE_PER_DUE + 1))
    # Spread through the tables, as schedules made over years would be.
    herd = numbers[:: IDLE_PER_DUE + 1]
    with horus.installed(lab) as system:
        system.add_schedules(numbers, entries="n % 10 = 1")
        system.database.execute("ANALYZE")
        system.start("web", "beat", *horus.WORKERS)
        system.warm_up(herd)
        system.seeder.add_history(numbers, days=1)
        while True:
            figures = system.herd(herd)
            system.wait_until_pruned()
            yield figures | _idle_beat(system) | _first_pages(system)


def _idle_beat(system: horus.Horus) -> Figures:
    meter = Meter({"beat": system.roles["beat"]})
    time.sleep(IDLE_SECONDS)
    costs = meter.read()
    return {
        "idle_beat_pct": 100 * costs["cpu_beat_s"] / IDLE_SECONDS,
        "idle_beat_mb": costs["memory_beat_mb"],
    }


def _first_pages(system: horus.Horus) -> Figures:
    """Each list's time is the worse of the owner's and an operator's."""
    paths = {
        name: f"/{name}" for name in ("schedules", "entries", "tasks", "traces", "conversations", "agents")
    }
    paths["tenant_schedules"] = "/schedules?scope=tenant"
    paths["schedule_tasks"] = f"/tasks?schedule={system.seeder.id_of(0)}"
    paths["schedule_runs"] = f"/schedules/{system.seeder.id_of(0)}/runs"
    app, operator = system.originals.app_key, system.originals.operator_key
    pages = {
        f"page_{name}_s": max(
            system.time_page(f"/api{path}", Authorization=f"Bearer {key}")
            for key in ([operator] if "scope" in path else [app, operator])
        )
        for name, path in paths.items()
    }
    return {"slowest_page_s": max(pages.values())} | pages
