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

# As many as Horus has workers.
SENDERS = 2


class Bare(System):
    placing_seconds = 0

    def __init__(self, lab: Lab, deployment: Deployment) -> None:
        super().__init__(lab)
        orders = [deployment.folder / f"orders-{number}.json" for number in range(SENDERS)]
        self._senders = {path: launch(deployment, "bare", lab.receiver.url, str(path)) for path in orders}

    @property
    def roles(self) -> Roles:
        return {"sender": [process.pid for process in self._senders.values()]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        for share, (orders, process) in enumerate(self._senders.items()):
            orders.write_text(json.dumps({"names": names_of(numbers[share::SENDERS]), "slot": slot}))
            process.signal(signal.SIGUSR1)
        return True


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    deployment = Deployment(lab.new_folder())
    with running(deployment):
        yield Bare(lab, deployment)
