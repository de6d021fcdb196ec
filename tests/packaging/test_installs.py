"""What users install is what was tested: no file is left behind in the checkout."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.deployment import ROOT, Embedded
from tests.support.waiting import wait_for

UV = os.environ.get("UV", "uv")


def install_wheel(folder):
    subprocess.run([UV, "build", "--quiet", "--out-dir", folder / "dist", ROOT], check=True)
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, "env"], cwd=folder, check=True)
    (wheel,) = folder.glob("dist/*.whl")
    subprocess.run([UV, "pip", "install", "--quiet", "--python", "env", wheel], cwd=folder, check=True)


def install_from_git(folder):
    subprocess.run([sys.executable, "-m", "venv", "env"], cwd=folder, check=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", f"git+file://{ROOT}"], cwd=folder, check=True)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("install", [install_wheel, install_from_git])
def test_an_installation_serves_the_demo_with_its_static_files(install, tmp_path):
    install(tmp_path)
    with Embedded(tmp_path, HORUS_TASK_PATH="", HORUS_TASK_MODULES="") as horus:
        horus.bin = tmp_path / "env/bin"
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
