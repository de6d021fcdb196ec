"""Agent runs that fall due together, on one worker, with a model that takes its time."""

import json
import time

from benchmarks.lab import Lab
from benchmarks.lateness import Figures
from benchmarks.processes import call, launch
from benchmarks.systems import horus
from benchmarks.workloads.herds import Repeats

RUNS = 1000
MODEL_SECONDS = 2
TIMEOUT_SECONDS = 120
POLL_SECONDS = 0.1
_CONNECTIONS = (
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


def together(lab: Lab) -> Repeats:
    numbers = range(lab.scaled(RUNS))
    with horus.installed(lab) as system:
        model = launch(system.deployment, "model", str(MODEL_SECONDS))
        url = model.expect(r"at (\S+) ")[1]
        original = json.loads(call(system.deployment, "originals", "agent", horus.far_off(), url))
        system.seeder.add_schedules(original["schedule_id"], numbers)
        system.start("beat", "worker", HORUS_AGENT_CONCURRENCY=str(len(numbers)))
        system.warm_up(numbers[:20])
        while True:
            yield _measure(system, numbers, model.pid)


def _measure(system: horus.Horus, numbers: range, model_pid: int) -> Figures:
    slot, connections = system.aim(numbers), 0
    meter = system.lab.meter({**system.roles, "model": [model_pid]})
    with system.lab.profiling(system.roles):
        # Counting the endings costs more than asking whether any run is active.
        while not (system.ask(horus.NOTHING_ACTIVE) and sum(system.endings(slot)) >= len(numbers)):
            if time.time() > slot + TIMEOUT_SECONDS:
                raise RuntimeError(f"The agents' runs had not ended after {TIMEOUT_SECONDS} s.")
            meter.sample()
            connections = max(connections, system.ask(_CONNECTIONS))
            time.sleep(POLL_SECONDS)
        done_at, costs = time.time(), meter.read()
    succeeded, failed = system.endings(slot)
    return {
        "done_s": done_at - slot,
        "succeeded": succeeded,
        "failed": failed,
        "connections": connections,
    } | costs
