from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base

# These follow a freeze or a failover, and a new connection mends them. psycopg calls them internal errors.
_PASSING = (psycopg.errors.IdleInTransactionSessionTimeout, psycopg.errors.ReadOnlySqlTransaction)
_TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
_FAST_LOADER = psycopg.adapters.get_loader(_TIMESTAMPTZ, psycopg.pq.Format.TEXT)


class DatabaseWrapper(base.DatabaseWrapper):
    """A proxy that stops forwarding still acknowledges packets, so only the client can notice the silence."""

    _patient = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        wait = connection.wait

        def wait_with_deadline(*arguments: Any, timeout: float | None = None, **options: Any) -> Any:
            seconds = None if self._patient else settings.HORUS_DATABASE_TIMEOUT_SECONDS or None
            try:
                return wait(*arguments, timeout=timeout or seconds, **options)
            except psycopg.errors._WaitTimeout:
                connection.pgconn.finish()
                raise psycopg.OperationalError(f"The database did not answer within {seconds} s.") from None
            except _PASSING as error:
                connection.pgconn.finish()
                raise psycopg.OperationalError(str(error)) from None

        connection.wait = wait_with_deadline
        return connection

    def create_cursor(self, name: Any = None) -> Any:
        cursor: Any = super().create_cursor(name)
        # Django reads times in Python, to set their zone. The session's is UTC already, so C can do it.
        cursor.adapters.register_loader(_TIMESTAMPTZ, _FAST_LOADER)
        return cursor

    @contextmanager
    def without_deadlines(self) -> Iterator[None]:
        """For migrations, which may work for long on either side of the connection."""
        self._patient = True
        with self.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = 0")
            try:
                yield
            finally:
                self._patient = False
                cursor.execute("RESET idle_in_transaction_session_timeout")
