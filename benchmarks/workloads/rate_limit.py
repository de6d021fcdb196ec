"""A herd of agents against a provider's rate limit, and how other work fares meanwhile."""

import json
import math
import time

from benchmarks.lab import Lab
from benchmarks.lateness import Figures, summarise
from benchmarks.processes import call, launch
from benchmarks.systems import horus
from benchmarks.systems.base import names_of
from benchmarks.workloads.herds import Repeats
from tests.support.deployment import Process

RUNS = 300
CALLS, WINDOW_SECONDS = 20, 10
PATIENCE_SECONDS = 600
POLL_SECONDS = 0.25
# This many callbacks, and as many agents on another provider, fall due at each of these intervals.
BYSTANDERS, BYSTANDER_SECONDS = 5, 5

_RUNS = "tasks_app_run run JOIN tasks_app_task task ON task.id = run.task_id"


def herd(lab: Lab) -> Repeats:
    limited = range(lab.scaled(RUNS))
    agents = range(limited.stop, limited.stop + BYSTANDERS)
    callbacks = range(agents.stop, agents.stop + BYSTANDERS)
    while True:
        # Anew each time, because workers remember a provider's limit.
        with horus.installed(lab) as system:
            provider = launch(system.deployment, "limited_model", str(CALLS), str(WINDOW_SECONDS))
            _add_agents(system, "limited", provider, limited)
            _add_agents(system, "other", launch(system.deployment, "model", "0"), agents)
            system.add_schedules(callbacks)
            # The other agents' runs are read at the end, and must not have been pruned.
            system.start("beat", *horus.WORKERS, SCHEDULE_RUNS_KEPT="1000")
            # Enough for both workers to load what agents need.
            for _ in range(3):
                system.warm_up(agents)
                time.sleep(1)
            figures = _measure(system, limited, agents, callbacks)
            accepted, refused = (provider.output.count(word) for word in ("accepted", "refused"))
        yield figures | {"accepted": accepted, "refused": refused, "times_accepted": refused / accepted}


def _add_agents(system: horus.Horus, name: str, model: Process, numbers: range) -> None:
    url = model.expect(r"at (\S+) ")[1]
    original = json.loads(call(system.deployment, "originals", "agent", horus.far_off(), url, name))
    system.seeder.add_schedules(original["schedule_id"], numbers)


def _measure(system: horus.Horus, limited: range, agents: range, callbacks: range) -> Figures:
    slot = system.aim(limited)
    later = [slot + 2]
    system.place([*agents, *callbacks], later[-1])
    while sum(system.endings(slot)) < len(limited):
        if time.time() > slot + PATIENCE_SECONDS:
            raise RuntimeError(f"The agents' runs had not ended after {PATIENCE_SECONDS} s.")
        if time.time() > later[-1] + 2 and system.place(
            [*agents, *callbacks], next_slot := math.floor(time.time()) + BYSTANDER_SECONDS - 2
        ):
            later.append(next_slot)
        time.sleep(POLL_SECONDS)
    time.sleep(max(later[-1] + 2 - time.time(), 0))

    succeeded, failed = system.endings(slot)
    last = system.ask(f"SELECT max(finished_at) FROM {_RUNS} WHERE slot = to_timestamp({slot})")
    done = last.timestamp() - slot
    # The first calls go at once, and each further lot a window later.
    least = max(math.ceil(len(limited) / CALLS) - 1, 1) * WINDOW_SECONDS
    arrivals = {each: system.lab.receiver.take(each) for each in later}
    endings = {each: _successes(system, each) for each in later}
    return {
        "succeeded": succeeded,
        "failed": failed,
        "done_s": done,
        "times_least": done / least,
        "callbacks_late_s": summarise(arrivals, names_of(callbacks), time.time())["last_s"],
        "other_agents_late_s": summarise(endings, names_of(agents), time.time())["last_s"],
    }


def _successes(system: horus.Horus, slot: int) -> dict[str, list[float]]:
    rows = system.database.execute(
        f"SELECT job.name, finished_at FROM {_RUNS} JOIN tasks_app_job job ON job.id = run.job_id "
        "WHERE slot = to_timestamp(%s) AND run.status = 'succeeded'",
        [slot],
    )
    return {name: [finished_at.timestamp()] for name, finished_at in rows}
