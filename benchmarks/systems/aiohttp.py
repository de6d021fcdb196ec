"""Bare aiohttp: what sending alone costs."""

import json
import math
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

    def __init__(self, lab: Lab, deployment: Deployment, urls: Sequence[str]) -> None:
        super().__init__(lab)
        self._urls = urls
        orders = [deployment.folder / f"orders-{number}.json" for number in range(SENDERS)]
        self._senders = {path: launch(deployment, "bare", str(path)) for path in orders}

    @property
    def roles(self) -> Roles:
        return {"sender": [process.pid for process in self._senders.values()]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        urls = [self._urls[number % len(self._urls)] for number in numbers]
        callbacks = list(zip(names_of(numbers), urls, strict=True))
        size = math.ceil(len(callbacks) / SENDERS)
        for share, (orders, process) in enumerate(self._senders.items()):
            # A run of them each, so that every sender meets every receiver, as Horus's workers do.
            orders.write_text(json.dumps({"callbacks": callbacks[share * size :][:size], "slot": slot}))
            process.signal(signal.SIGUSR1)
        return True


@contextmanager
def started(lab: Lab, urls: Sequence[str] = ()) -> Iterator[System]:
    deployment = Deployment(lab.new_folder(), SSL_CERT_FILE=str(lab.receiver.certificate))
    with running(deployment):
        yield Bare(lab, deployment, urls or [lab.receiver.url])
