from functools import cache

import pytest

from tests.packaging.installers import INSTALLERS


def pytest_itemcollected(item):
    """The tests of one installation go to one process, so that it is made once."""
    if "installed" in item.fixturenames:
        way = item.callspec.params["way"] if "way" in item.fixturenames else "wheel"
        item.add_marker(pytest.mark.xdist_group(way))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Returns the folder of programs for a way to install. Each is installed once."""

    @cache
    def programs(way):
        folder = tmp_path_factory.mktemp(way)
        INSTALLERS[way](folder)
        return folder / "env/bin"

    return programs
