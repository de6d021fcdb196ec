"""The harness's side of `benchmarks.programs.receiver`."""

import json
from http.client import HTTPConnection
from typing import Any

from benchmarks.certificate import certify
from benchmarks.lateness import Arrivals
from benchmarks.processes import launch
from tests.support.deployment import Deployment
from tests.support.servers.services import HOST, free_port

HTTPS_PORTS = 100


class Receiver:
    def __init__(self, deployment: Deployment) -> None:
        port, hanging_port = free_port(), free_port()
        self.url = f"http://{HOST}:{port}/hook"
        self.hanging_url = f"http://{HOST}:{hanging_port}/hook"
        self.certificate = deployment.folder / "receiver.pem"
        certify(HOST, self.certificate)
        process = launch(
            deployment, "receiver", *map(str, (self.certificate, port, hanging_port, HTTPS_PORTS))
        )
        self.pid: int = process.pid
        self.https_urls = [
            f"https://{HOST}:{each}/hook" for each in process.expect("HTTPS on (.*)")[1].split()
        ]
        self._connection = HTTPConnection(HOST, port, timeout=30)

    def count(self, slot: int) -> int:
        """How many schedules have delivered this slot."""
        return int(self._ask(f"/count/{slot}"))

    def take(self, slot: int) -> Arrivals:
        return dict(self._ask(f"/take/{slot}"))

    def hold(self) -> None:
        """Leave requests to the hanging URL unanswered."""
        self._ask("/hold")

    def release(self) -> int:
        """Answer them after all, and return how many there were."""
        return int(self._ask("/release"))

    def _ask(self, path: str) -> Any:
        self._connection.request("GET", path)
        return json.load(self._connection.getresponse())
