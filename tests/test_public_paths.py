"""Programs, deployments and stored data name these, so they stay where they are whatever else moves."""

import subprocess
import sys
from pkgutil import resolve_name

import pytest
from django.apps import apps
from django.contrib.staticfiles import finders

from tasks_app.targets.handler import catalog

NAMES = {
    "horus": "task tool Context Identity",
    "horus.accounts.jwt": "JwtResolver",
    "horus.celery": "app",
    "horus.cli": "main",
    "horus.client": "Client HorusError ApiError",
    "horus.client.shapes": "Schedule Entry Task Run Trace",
    "horus.settings": "INSTALLED_APPS",
    "horus.testing": "run Result",
    "schedules.models": "Schedule Change Action Trouble",
    "tasks_app.models": """
        ACTIVE Agent Awaiting Channel Conversation Job Kind Origin Outcome Process Report Reservation Role Run
        RunStatus SkipReason Stage Step StepType Task TaskKind TaskStatus Trigger Usage
    """,
    # Released migrations call these.
    "horus.core.ids": "new_id",
    "horus.core.outbound.signing": "new_secret",
    "tasks_app.models.agents": "default_tenants",
}


@pytest.mark.parametrize("module", NAMES)
def test_a_public_module_has_its_names(module):
    assert [name for name in NAMES[module].split() if not hasattr(resolve_name(module), name)] == []


def test_a_wsgi_server_finds_the_application(transactional_db):
    assert callable(resolve_name("horus.wsgi:application"))


def test_celery_finds_its_task_and_queues():
    app = resolve_name("horus.celery:app")
    resolve_name(app.conf.worker_consumer)
    assert "horus.perform" in app.tasks
    assert set(app.amqp.queues) == {"agent", "http", "task", "event", "booking"}


def test_the_apps_keep_their_labels():
    labels = {config.label for config in apps.get_app_configs()}
    assert labels >= {"horus", "accounts", "member", "console", "tasks_app", "schedules"}


def test_the_built_in_handlers_keep_their_names():
    assert catalog.handlers().keys() >= {"horus.summary", "horus.shell", "horus.celery"}


def test_the_element_keeps_its_address():
    assert finders.find("member/horus-schedules.js")


def test_declaring_a_handler_needs_only_the_standard_library():
    code = """if True:
        import sys
        before = set(sys.modules)
        from horus import Context, task, tool
        print(*sys.modules.keys() - before)
    """
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"horus"}
