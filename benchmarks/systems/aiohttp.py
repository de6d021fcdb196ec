"""Bare aiohttp: what sending alone costs."""

import json
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.lab import Lab, running
from benchmarks.meter import Roles
from benchmarks.processes import launch
from benchmarks.systems.base import System, names_of
from tests.support.deployment import Deployment


class Bare(System):
    placing_seconds = 0

    def __init__(self, lab: Lab, deployment: Deployment) -> None:
        super().__init__(lab)
        self._orders = deployment.folder / "orders.json"
        self._process = launch(deployment, "bare", lab.receiver.url, str(self._orders))

    @property
    def roles(self) -> Roles:
        return {"sender": [self._process.pid]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        self._orders.write_text(json.dumps({"names": names_of(numbers), "slot": slot}))
        self._process.signal(signal.SIGUSR1)
        return True


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    deployment = Deployment(lab.new_folder())
    with running(deployment):
        yield Bare(lab, deployment)
