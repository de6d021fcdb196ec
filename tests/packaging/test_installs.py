"""What users install is what was tested: no file is left behind in the checkout."""

import re

import pytest

from tests.packaging.installers import INSTALLERS
from tests.support.deployment import Embedded
from tests.support.waiting import wait_for


@pytest.mark.timeout(900)
@pytest.mark.parametrize("way", INSTALLERS)
def test_an_installation_serves_the_demo_with_its_static_files(way, installed, tmp_path):
    with Embedded(tmp_path, HORUS_TASK_PATH="", HORUS_TASK_MODULES="") as horus:
        horus.bin = installed(way)
        server = horus.serve("--demo")

        def completed():
            return {task["title"] for task in horus.api("GET", "/tasks?status=completed")["tasks"]}

        wait_for(lambda: completed() == {"demo-summary", "demo-callback"}, 60)
        for page in ("/admin/login/", "/api/docs"):
            status, html = horus.request("GET", page)
            files = re.findall(r'(?:href|src)="(/static/[^"]+)"', html.decode())
            assert status == 200 and files
            assert {file: horus.request("GET", file)[0] for file in files} == dict.fromkeys(files, 200)
        assert server.stop() == 0
