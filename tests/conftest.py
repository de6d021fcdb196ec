"""`make test` runs the suite twice: on SQLite and fakeredis, then on real PostgreSQL and Redis servers."""

import os
import threading

import environ
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.backends.signals import connection_created

from tests.settings import DATABASE_VENDOR
from tests.support.servers.services import Postgres, Redis
from tests.support.skipping import require

pytest_plugins = ["tests.support.fixtures"]

_opened = []


def _note_connection(connection, **signal):
    if connection.vendor == "postgresql":
        _opened.append((threading.current_thread(), connection.connection))


connection_created.connect(_note_connection)


@pytest.fixture(autouse=True)
def close_connections_of_ended_threads():
    """Left to the garbage collector, those of earlier tests' workers can use up PostgreSQL's hundred."""
    for entry in list(_opened):
        thread, opened = entry
        if not thread.is_alive():
            opened.close()
            _opened.remove(entry)


def pytest_itemcollected(item):
    if {"browser", "console", "providers"} & set(item.nodeid.split("/")):
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A lone surrogate in a captured log would crash xdist, and with it the whole run."""
    report = yield
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report


def pytest_collection_modifyitems(config, items):
    def belongs_here(item):
        uses_database = {"db", "transactional_db"} & set(item.fixturenames) or item.get_closest_marker(
            "django_db"
        )
        needs_servers = "postgres" in item.fixturenames
        return (needs_servers or uses_database) if DATABASE_VENDOR == "postgresql" else not needs_servers

    config.hook.pytest_deselected(items=[item for item in items if not belongs_here(item)])
    items[:] = filter(belongs_here, items)


@pytest.fixture(scope="session")
def postgres():
    require("PostgreSQL", Postgres.available())
    with Postgres() as server:
        yield server


@pytest.fixture
def database_server(request):
    """For the suites that run once: a test that names `postgres` is left to the PostgreSQL pass."""
    server = request.getfixturevalue("postgres")
    server.start()  # The last test may have left it stopped.
    return server


@pytest.fixture
def redis_server():
    require("Redis", Redis.available())
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def django_db_setup(request, django_db_blocker):
    """The database is a throwaway already, and handlers' processes must find it under its real name."""
    if DATABASE_VENDOR == "postgresql":
        url = os.environ["DATABASE_URL"] = request.getfixturevalue("postgres").create_database()
        config = environ.Env.db_url_config(url)
        for target in (settings.DATABASES["default"], connection.settings_dict):
            target.update({key: config[key] for key in ("NAME", "USER", "PASSWORD", "HOST", "PORT")})
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
