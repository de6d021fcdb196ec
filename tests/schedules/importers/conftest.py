from dataclasses import dataclass

import pytest
import yaml

from tests.cli.conftest import Horus


@dataclass
class Imported:
    text: str
    notes: str

    @property
    def schedules(self):
        return yaml.safe_load(self.text)["schedules"]

    @property
    def named(self):
        return {schedule["name"]: schedule for schedule in self.schedules}

    @property
    def only(self):
        (schedule,) = self.schedules
        return schedule


class Importer:
    """Types `horus import` on a file with this content."""

    def __init__(self, horus, folder):
        self.horus, self._folder = horus, folder

    def file(self, content, name="source"):
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __call__(self, kind, content, *options, name="source"):
        printed = self.horus("import", kind, self.file(content, name), *options)
        return Imported(printed.out, printed.err)

    def crontab(self, content, *options, name="source"):
        return self("crontab", content, "--timezone", "Europe/Rome", *options, name=name)

    def refused(self, kind, content, *options):
        return self.horus.refused("import", kind, self.file(content), *options)


@pytest.fixture
def importer(monkeypatch, capsys, tmp_path):
    """Unless a test asks for the database too, pytest-django fails it at the first query."""
    return Importer(Horus(monkeypatch, capsys), tmp_path)


@pytest.fixture
def shell_on(settings, monkeypatch):
    settings.HORUS_SHELL_HANDLER = True
    # For the handlers' processes.
    monkeypatch.setenv("HORUS_SHELL_HANDLER", "true")


@pytest.fixture
def move_in(importer, worker, api, operator):
    """Applies an import, and gives a function that runs one of its schedules and returns the run."""
    client = api(operator)

    def run(name):
        (schedule,) = (item for item in client.get("/schedules").json()["schedules"] if item["name"] == name)
        task_id = client.post(f"/schedules/{schedule['id']}/runs").json()["task_id"]
        worker.drain()
        return client.get(f"/tasks/{task_id}").json()["runs"][0]

    def apply(imported):
        importer.horus("apply", importer.file(imported.text, "horus.yaml"))
        return run

    return apply
