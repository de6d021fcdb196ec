"""What the meter adds to the calls of one handler."""

import time
from collections.abc import Mapping

from benchmarks.lab import Lab
from benchmarks.lateness import Figures
from benchmarks.processes import launch
from benchmarks.systems import horus
from benchmarks.workloads.herds import Repeats
from tests.support.deployment import ROOT, Deployment

CALLS = 200
MODEL_SECONDS = 0.02
SECONDS_BETWEEN_CHUNKS = 0.05


def overhead(lab: Lab) -> Repeats:
    with horus.installed(lab) as system:
        deployment = system.deployment
        model = launch(deployment, "model", str(MODEL_SECONDS), str(SECONDS_BETWEEN_CHUNKS))
        url = model.expect(r"at (\S+) ")[1]
        prices = ("--input-price", "3", "--output-price", "15")
        deployment.horus("agent", "create", "helper", "--model", "slow", "--base-url", url, *prices)
        deployment.env.update(HORUS_TASK_PATH=str(ROOT), HORUS_TASK_MODULES="benchmarks.programs.timed_calls")
        deployment.key = system.originals.operator_key
        system.start("web", "beat", "worker")
        task = {
            "task": "timed-calls",
            "meter": "helper",
            "payload": {"url": url, "calls": max(lab.scaled(CALLS), 5)},
        }
        while True:
            budgeted = _run(deployment, task | {"max_cost_usd": 1000})
            yield _run(deployment, task) | {"budgeted_added_s": budgeted["added_s"]}


def _run(deployment: Deployment, task: Mapping[str, object]) -> Figures:
    path = f"/tasks/{deployment.api('POST', '/tasks', task)['task_id']}"
    # Seldom, because the answers take processor time too.
    while not (run := deployment.api("GET", path)["runs"][-1])["finished_at"]:
        time.sleep(2)
    if run["error"]:
        raise RuntimeError(f"The metered handler failed: {run['error']}")
    return dict(run["output"])
