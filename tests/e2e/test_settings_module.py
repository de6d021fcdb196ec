"""DJANGO_SETTINGS_MODULE may belong to another project, or extend Horus's settings."""

import pytest

from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

MODULES = {
    "shop": """
import os
print("Loading the shop")
os.environ["DATABASE_URL"] = "mysql://shop"
INSTALLED_APPS = ["basket"]
""",
    "base": "from horus.settings import *",
    "tuned": "from base import *\nSESSION_COOKIE_AGE = 60",
    "broken": "from horus.settings import *\nSESSION_COOKIE_AGE = sixty",
}
HANDLER = """
from pathlib import Path
from django.conf import settings
def handle(ctx):
    Path("used").write_text(settings.SETTINGS_MODULE)
"""


@pytest.fixture
def horus(embedded):
    for name, source in MODULES.items():
        (embedded.folder / f"{name}.py").write_text(source)
    embedded.env["PYTHONPATH"] = str(embedded.folder)
    return embedded


@pytest.mark.parametrize(("named", "used"), [("shop", "horus.settings"), ("tuned", "tuned")])
def test_the_server_and_its_handlers_use_only_a_module_that_extends_the_settings(horus, named, used):
    server = horus.serve(DJANGO_SETTINGS_MODULE=named)
    task = horus.api("POST", "/tasks", {"task": "python", "payload": HANDLER})["task_id"]
    wait_for(lambda: horus.api("GET", f"/tasks/{task}")["status"] == "completed", 60, lambda: horus.logs)

    assert (horus.folder / "used").read_text() == used
    assert "shop" not in server.output and "ignored" not in server.output


def test_celery_and_wsgi_ignore_another_projects_module(horus):
    celery = horus.spawn("celery", "-A", "horus", "report", DJANGO_SETTINGS_MODULE="shop")
    wsgi = horus.spawn("python", "-c", "import horus.wsgi", DJANGO_SETTINGS_MODULE="shop")
    assert (celery.wait(), wsgi.wait()) == (0, 0), horus.logs


def test_a_module_that_cannot_be_imported_is_never_passed_over_in_silence(horus):
    missing = horus.horus("schedule", "list", DJANGO_SETTINGS_MODULE="elsewhere.settings")
    assert "DJANGO_SETTINGS_MODULE is ignored: elsewhere.settings cannot be imported" in missing.stderr

    broken = horus.horus("schedule", "list", check=False, DJANGO_SETTINGS_MODULE="broken")
    assert broken.returncode == 1 and "sixty" in broken.stderr
