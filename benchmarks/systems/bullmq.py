"""BullMQ's job schedulers with two workers. It needs no beat."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchmarks.lab import Lab, running
from benchmarks.meter import Roles
from benchmarks.systems.base import System, in_time, names_of
from tests.support.deployment import ROOT, Deployment, Process

FOLDER = ROOT / "benchmarks/programs/bullmq"
NODE = shutil.which("node")
REDIS_DB = 1


def is_installed() -> bool:
    return bool(NODE) and (FOLDER / "node_modules/bullmq").exists()


class BullMQ(System):
    starting_seconds = 1
    placing_seconds = 300e-6

    def __init__(self, lab: Lab, deployment: Deployment) -> None:
        super().__init__(lab)
        self._deployment = deployment
        self._workers = [self._spawn("work") for _ in range(2)]
        for worker in self._workers:
            worker.expect("Ready")

    def _spawn(self, *arguments: str) -> Process:
        process: Process = self._deployment.spawn("node", str(FOLDER / "peer.js"), *arguments)
        return process

    @property
    def roles(self) -> Roles:
        return {"worker": [worker.pid for worker in self._workers]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        # A scheduler that exists would keep its own idea of the next run. This drops any backlog too.
        self.lab.empty_redis(REDIS_DB)
        orders = self._deployment.folder / "orders.json"
        orders.write_text(
            json.dumps({"url": self.lab.receiver.url, "names": names_of(numbers), "slot": slot})
        )
        if self._spawn("place", str(orders)).wait():
            raise RuntimeError("BullMQ's schedulers were not stored.")
        return in_time(slot)


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    lab.empty_redis(REDIS_DB)
    deployment = Deployment(lab.new_folder(), REDIS_URL=lab.redis.url(REDIS_DB))
    deployment.bin = Path(NODE or "").parent
    with running(deployment):
        yield BullMQ(lab, deployment)
