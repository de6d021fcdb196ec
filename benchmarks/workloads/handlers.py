"""Python handlers that each make one POST, with the function that Celery's workers run."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from benchmarks.lab import Lab
from benchmarks.processes import call
from benchmarks.systems import horus
from benchmarks.workloads.herds import Repeats
from tests.support.deployment import ROOT
from tests.support.projects import Project

HERD = 5000
IDLE_SECONDS = 5


def herd(lab: Lab, **variables: str) -> Repeats:
    numbers = range(lab.scaled(HERD))
    with _installed(lab, numbers) as system:
        system.start("beat", *horus.WORKERS, **variables)
        system.warm_up(numbers)
        while True:
            yield system.turn(numbers)


def in_a_project(lab: Lab) -> Repeats:
    """Its interpreter has the SDK and urllib3, and none of the server."""
    project = Project(lab.new_folder())
    shutil.copytree(Path(urllib3.__file__).parent, project.sdk.with_name("urllib3"))
    shutil.copytree(ROOT / "benchmarks/programs", project.folder / "benchmarks/programs")
    yield from herd(lab, HORUS_TASK_PYTHON=str(project.python), HORUS_TASK_PATH=str(project.folder))


def single(lab: Lab) -> Repeats:
    """Each repeat has a new beat and a new worker, and this is the first run of both."""
    numbers = range(1)
    while True:
        with _installed(lab, numbers) as system:
            system.start("beat", "worker")
            time.sleep(IDLE_SECONDS)
            figures = system.herd(numbers)
        yield figures


@contextmanager
def _installed(lab: Lab, numbers: range) -> Iterator[horus.Horus]:
    with horus.installed(lab) as system:
        deployment = system.deployment
        deployment.env.update(HORUS_TASK_PATH=str(ROOT), HORUS_TASK_MODULES="benchmarks.programs.handler")
        original = json.loads(call(deployment, "originals", "handler", horus.far_off(), lab.receiver.url))
        system.seeder.add_schedules(original["schedule_id"], numbers)
        yield system
