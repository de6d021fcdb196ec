"""Horus's connections, directly and through a real PgBouncer."""

from contextlib import ExitStack, closing

import psycopg
import pytest
from django.db import OperationalError, connection

from tests.support.deployment import Scaled
from tests.support.servers.services import PgBouncer, Postgres
from tests.support.skipping import require

IMPORT_WSGI_IN_A_LOOP = """
import asyncio
async def load():
    import horus.wsgi
asyncio.run(load())
"""


@pytest.fixture
def pooler(postgres):
    require("PgBouncer", PgBouncer.available())
    with ExitStack() as stack:
        yield lambda *mode, **settings: stack.enter_context(PgBouncer(postgres, *mode, **settings))


def connect(server, options=""):
    database = connection.copy()
    database.settings_dict["PORT"] = server.port
    database.settings_dict["OPTIONS"]["options"] = options
    return closing(database)


def in_force(database):
    names = ("idle_in_transaction_session_timeout", "jit", "random_page_cost")
    return [database.cursor().execute(f"SHOW {name}").fetchone()[0] for name in names]


def test_session_settings_are_in_force_in_session_mode_and_after_a_migration(pooler, db):
    with connect(pooler("session")) as database:
        assert database.has_own_session()
        assert in_force(database) == ["5s", "off", "1.1"]
        with database.without_deadlines():
            assert in_force(database) == ["0", "off", "1.1"]
        assert in_force(database) == ["5s", "off", "1.1"]


def test_only_statements_that_ask_for_it_are_prepared_and_a_pooler_passes_none_on(pooler, db):
    server, kept = (
        pooler("session"),
        "SELECT statement, generic_plans + custom_plans FROM pg_prepared_statements",
    )
    for _ in range(2):
        with connect(server) as database:
            for number in range(3):
                with database.preparing_cursor() as cursor:
                    assert cursor.execute("SELECT %s + 1", [number]).fetchall() == [(number + 1,)]
            assert database.cursor().execute(kept).fetchall() == [("SELECT $1 + 1", 3)]


def test_the_options_of_the_url_outrank_the_session_settings(postgres, db):
    with connect(postgres, "-c random_page_cost=2") as database:
        assert database.has_own_session()
        assert in_force(database) == ["5s", "off", "2"]


@pytest.mark.parametrize(("mode", "round_robin"), [("transaction", 0), ("transaction", 1), ("statement", 0)])
def test_other_modes_are_told_apart_however_servers_are_picked(pooler, postgres, db, mode, round_robin):
    server = pooler(mode, server_round_robin=round_robin)
    if round_robin:
        url = server.through(postgres.url(connection.settings_dict["NAME"]))
        with psycopg.connect(url) as first, psycopg.connect(url) as second:
            first.execute("SELECT 1")
            second.execute("SELECT 1")
    with connect(server) as database:
        assert not database.has_own_session()


def test_transaction_mode_is_refused_at_boot_by_name(pooler, postgres, redis_server, tmp_path):
    url = pooler("transaction").through(postgres.create_database())
    with Scaled(tmp_path, url, redis_server.url()) as horus:
        for command in ("migrate", "beat", "doctor"):
            done = horus.horus(command, check=False)
            assert done.returncode == 1
            assert "pooler in transaction mode" in " ".join((done.stdout + done.stderr).split())
        wsgi = horus.spawn("python", "-c", IMPORT_WSGI_IN_A_LOOP)
        unreachable = horus.spawn("python", "-c", "import horus.wsgi", DATABASE_URL=postgres.url("absent"))
        assert (wsgi.wait(), unreachable.wait()) == (1, 0), horus.logs
        assert "pooler in transaction mode" in wsgi.output


def test_a_restart_behind_a_pooler_is_an_outage_and_not_a_refusal(postgres, db):
    require("PgBouncer", PgBouncer.available())
    with Postgres() as server, PgBouncer(server, "session") as pooler, connect(pooler) as database:
        database.settings_dict["NAME"] = "postgres"
        database.set_autocommit(False)
        server.stop()
        server.start()
        with pytest.raises(OperationalError):
            database.cursor().execute("SELECT 1")


def test_a_prepared_statement_that_a_migration_has_outdated_costs_only_its_connection(postgres, db):
    def read(database):
        with database.preparing_cursor() as cursor:
            return cursor.execute("SELECT name FROM changing").fetchall()

    with connect(postgres) as database, connect(postgres) as migration:
        migration.cursor().execute("CREATE TABLE changing (name varchar(5))")
        try:
            assert read(database) == []
            migration.cursor().execute("ALTER TABLE changing ALTER name TYPE varchar(9)")
            with pytest.raises(OperationalError, match="cached plan"):
                read(database)
            assert not database.is_usable()
        finally:
            migration.cursor().execute("DROP TABLE changing")
