import pytest
import yaml

from schedules.files.states import state_of
from schedules.models import Schedule
from tests.cli.conftest import horus  # noqa: F401


class File:
    """A file that a test writes and applies. Content is bytes, YAML, or the lists to dump."""

    def __init__(self, command, path):
        self._horus, self.path = command, path

    def write(self, content=None, **lists):
        content = yaml.safe_dump(lists, sort_keys=False) if content is None else content
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def apply(self, *options):
        return self._horus("apply", self.path, *options)

    def refused(self, *options):
        return self._horus.refused("apply", self.path, *options).removeprefix(f"{self.path}: ")


@pytest.fixture
def file(horus, tmp_path, time):  # noqa: F811
    return File(horus, tmp_path / "horus.yaml")


@pytest.fixture
def other_file(horus, tmp_path):  # noqa: F811
    return File(horus, tmp_path / "other.yaml")


@pytest.fixture
def stored(db):
    return lambda: {
        one.job.name: state_of(one)
        | {"owner": one.job.owner.name, "webhook_secret": one.webhook_secret and "set"}
        for one in Schedule.objects.select_related("job__owner", "job__agent")
    }
