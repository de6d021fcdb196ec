import json
import sys
from dataclasses import dataclass

import pytest

from horus import cli
from tasks_app.leases import heartbeats
from tasks_app.models import Kind, Role


@dataclass
class Printed:
    code: int
    out: str
    err: str


class Horus:
    """Types a command in this process. Calling it expects success."""

    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def attempt(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["horus", *map(str, arguments)])
        self._capsys.readouterr()
        code = 0
        try:
            cli.main()
        except SystemExit as ending:
            code = ending.code
        return Printed(code, *self._capsys.readouterr())

    def __call__(self, *arguments):
        printed = self.attempt(*arguments)
        assert printed.code == 0, printed.err
        return printed

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").out)

    def refused(self, *arguments):
        """The cause, which must be all that was printed."""
        printed = self.attempt(*arguments)
        assert (printed.code, printed.out) == (1, "")
        (line,) = printed.err.splitlines()
        assert line.startswith("horus: ")
        return line.removeprefix("horus: ")


@pytest.fixture
def horus_without_database(monkeypatch, capsys):
    """pytest-django fails the test at the first query."""
    return Horus(monkeypatch, capsys)


@pytest.fixture
def horus(db, monkeypatch, capsys):
    return Horus(monkeypatch, capsys)


@pytest.fixture
def heartbeats_of_a_server(time):
    heartbeats.register(Role.BEAT, [heartbeats.FIRING])
    heartbeats.register(Role.WORKER, Kind.values)


@pytest.fixture
def brief(horus, time):
    """A schedule of the operator's, which fires each minute."""
    return horus.json(
        "schedule", "create", "brief", "--cron", "every 1m", "--task", "echo", "--timezone", "Asia/Tokyo"
    )
