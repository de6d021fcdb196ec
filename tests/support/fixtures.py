"""The cast and the props that most tests share."""

import json
import sys
from functools import cache

import pytest
from django.apps import apps
from django.test import Client

from horus.accounts import keys
from horus.accounts.operations import admin, create_account
from horus.core import clock, redis
from horus.sdk import declarations
from tasks_app.targets.handler import catalog
from tests.support import engine
from tests.support.agents import Assistant
from tests.support.deployment import Embedded, Scaled
from tests.support.host import Host
from tests.support.projects import Project
from tests.support.servers.mailbox import Mailbox
from tests.support.servers.model_server import ModelServer
from tests.support.servers.receiver import Receiver


class Api:
    """Calls the API as an account, with a real key. `api(None)` is nobody."""

    def __init__(self, account):
        self.client = Client(headers={"Authorization": f"Bearer {keys.issue(account)}"} if account else {})

    def call(self, method, path, body=None, **extra):
        data = "" if body is None else body if isinstance(body, str | bytes) else json.dumps(body)
        return self.client.generic(method, f"/api{path}", data, "application/json", **extra)

    def get(self, path, **extra):
        return self.call("GET", path, **extra)

    def post(self, path, body=None, **extra):
        return self.call("POST", path, body, **extra)

    def patch(self, path, body, **extra):
        return self.call("PATCH", path, body, **extra)

    def delete(self, path, **extra):
        return self.call("DELETE", path, **extra)


@pytest.fixture
def api(db):
    return Api


@pytest.fixture
def operator(db):
    return admin()


@pytest.fixture
def owner(db):
    return create_account({"name": "owner", "roles": ["member"], "email": "owner@example.com"})


@pytest.fixture
def teammate(db):
    return create_account({"name": "teammate", "roles": ["member"]})


@pytest.fixture
def manager(db):
    """A schedule admin of the default tenant."""
    return create_account({"name": "manager", "roles": ["manager"]})


@pytest.fixture
def outsider(db):
    """A schedule admin of another tenant."""
    return create_account({"name": "outsider", "roles": ["manager"], "tenant": "elsewhere"})


@pytest.fixture
def shop(db):
    return create_account({"name": "shop", "kind": "app", "callback_prefixes": ["https://shop.example/cron"]})


@pytest.fixture
def time(db, monkeypatch):
    moment = engine.Time()
    monkeypatch.setattr(clock, "now", lambda: moment.now)
    return moment


@pytest.fixture
def worker(transactional_db, settings):
    # Long enough to survive a test's jumps in time.
    settings.SCHEDULE_CLAIM_SECONDS = 10**9
    running = engine.Worker(settings.HORUS_CONCURRENCY)
    yield running
    running.close()


@pytest.fixture
def host(settings):
    settings.HORUS_IDENTITY_RESOLVER = settings.HORUS_CREDENTIALS_PROVIDER = "tests.support.host.Host"
    Host.reset()
    return Host


@pytest.fixture
def schedule_tools(settings, monkeypatch):
    """Turns HORUS_SCHEDULE_TOOLS on for one test, and returns the declared tools."""
    settings.HORUS_SCHEDULE_TOOLS = True
    monkeypatch.setattr(declarations, "TOOLS", catalog.tools())
    sys.modules.pop("schedules.agent_tools", None)
    apps.get_app_config("schedules").ready()
    return catalog.tools()


@pytest.fixture
def project(tmp_path, settings, monkeypatch):
    """Handlers come from the module `jobs` of a project. After changing it, call `project.reload`."""
    # The built-in handlers, and those of the tests, stay declared here.
    catalog.load_modules()
    monkeypatch.setattr(catalog, "_loaded", cache(catalog._loaded.__wrapped__))
    project = Project(tmp_path)
    project.reload = catalog._loaded.cache_clear
    settings.HORUS_TASK_PYTHON, settings.HORUS_TASK_PATH = str(project.python), [str(project.folder)]
    settings.HORUS_TASK_MODULES = ["jobs"]
    return project


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def model_server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def assistant(api, operator, worker, model_server, monkeypatch):
    monkeypatch.setattr("tasks_app.targets.agent.loop.calls.BACK_OFF", (0.01,) * 4)
    # Providers' limits would carry over from the last test.
    redis.client().flushall()
    return Assistant(api(operator), worker, model_server)


@pytest.fixture
def mailbox(settings):
    with Mailbox() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
        yield server


@pytest.fixture
def embedded(tmp_path):
    with Embedded(tmp_path) as deployment:
        yield deployment


@pytest.fixture
def scaled(tmp_path, postgres, redis_server):
    with Scaled(tmp_path, postgres.create_database(), redis_server.url()) as deployment:
        yield deployment
