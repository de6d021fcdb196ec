"""PostgreSQL classes some passing faults as internal errors. A worker that believed it would drop results."""

import psycopg
import pytest
from django.db import OperationalError, connection, transaction

from horus.core.db.outages import is_outage
from tasks_app.models import Process
from tests.support.waiting import wait_for


def test_a_transaction_that_the_server_ended_for_idling_is_an_outage(postgres, transactional_db):
    with (
        psycopg.connect(postgres.url(), autocommit=True) as observer,
        pytest.raises(OperationalError, match="idle-in-transaction", check=is_outage),
        transaction.atomic(),
    ):
        backend = [connection.connection.info.backend_pid]
        connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = 200")
        wait_for(
            lambda: not observer.execute("SELECT FROM pg_stat_activity WHERE pid = %s", backend).rowcount
        )
        Process.objects.count()


def test_a_primary_that_has_become_a_standby_is_an_outage(postgres, transactional_db):
    with pytest.raises(OperationalError, match="read-only", check=is_outage), transaction.atomic():
        connection.cursor().execute("SET TRANSACTION READ ONLY")
        Process.objects.update(pid=1)
    # A new connection can find the new primary.
    assert connection.cursor().execute("SELECT 1").fetchall() == [(1,)]


def test_silence_past_the_deadline_is_an_outage(postgres, transactional_db, settings):
    """The deadline hangs on psycopg's undocumented `Connection.wait`. If that changes, this fails."""
    settings.HORUS_DATABASE_TIMEOUT_SECONDS = 0.2
    with pytest.raises(OperationalError, match=r"did not answer within 0\.2 s", check=is_outage):
        connection.cursor().execute("SELECT pg_sleep(2)")
    assert connection.connection.closed
    connection.close()


def test_a_connection_that_the_server_ends_is_not_called_silent(postgres, transactional_db):
    with pytest.raises(OperationalError, match="terminating connection", check=is_outage):
        connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")
    connection.close()
