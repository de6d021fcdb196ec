import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from django.conf import settings
from django.db.backends.postgresql import base, operations
from django.db.backends.utils import CursorWrapper

# These follow a freeze or a failover, and a new connection mends them. psycopg calls them internal errors.
_PASSING = (psycopg.errors.IdleInTransactionSessionTimeout, psycopg.errors.ReadOnlySqlTransaction)
_TIMESTAMPTZ = psycopg.adapters.types["timestamptz"].oid
_FAST_LOADER = psycopg.adapters.get_loader(_TIMESTAMPTZ, psycopg.pq.Format.TEXT)
_SESSION_SETTINGS = {
    # A frozen process must not hold rows for long.
    "idle_in_transaction_session_timeout": "5s",
    # Compiling costs more than any query here saves by it.
    "jit": "off",
    # At the default, meant for spinning disks, a batch of 500 rows scans a table of 30,000.
    "random_page_cost": "1.1",
    # A statement is prepared in order to save its planning.
    "plan_cache_mode": "force_generic_plan",
}
# A plan that suited a small table is slow once a herd has filled it, and PostgreSQL keeps it until the
# next ANALYZE. So plans are made again whenever they have been in use for this long.
REPLAN_SECONDS = 0.5
# What the URL's own `options` set has the source "client", and stands.
_APPLY_SETTINGS = """
    SELECT set_config(name, value, false)
    FROM unnest(%s::text[], %s::text[]) AS wanted (name, value) JOIN pg_settings USING (name)
    WHERE source <> 'client'
"""


class DatabaseOperations(operations.DatabaseOperations):
    def last_executed_query(self, cursor: Any, sql: Any, params: Any) -> Any:
        """For Django's log of queries. psycopg keeps no text of a statement that is prepared."""
        return super().last_executed_query(cursor, sql, params) or sql


class DatabaseWrapper(base.DatabaseWrapper):
    """A proxy that stops forwarding still acknowledges packets, so only the client can notice the silence."""

    ops_class = DatabaseOperations
    _no_deadline = False
    _plans_used_seconds = 0.0

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        wait = connection.wait

        def wait_with_deadline(*arguments: Any, timeout: float | None = None, **options: Any) -> Any:
            seconds = None if self._no_deadline else settings.HORUS_DATABASE_TIMEOUT_SECONDS or None
            try:
                return wait(*arguments, timeout=timeout or seconds, **options)
            except _PASSING as error:
                connection.pgconn.finish()
                raise psycopg.OperationalError(str(error)) from None
            except (psycopg.InternalError, psycopg.NotSupportedError) as error:
                # A pooler's news of a restart confuses psycopg, and a migration can outdate what is prepared.
                if not connection.closed and error.diag.source_function != "RevalidateCachedQuery":
                    raise
                connection.pgconn.finish()
                raise psycopg.OperationalError(str(error)) from None
            except psycopg.OperationalError:
                # Only the deadline leaves a statement in flight on a connection that is still open.
                if connection.info.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                    raise
                connection.pgconn.finish()
                raise psycopg.OperationalError(f"The database did not answer within {seconds} s.") from None

        connection.wait = wait_with_deadline
        return connection

    def init_connection_state(self) -> None:
        super().init_connection_state()
        # A statement, because PgBouncer refuses or drops the startup parameter `options`.
        self.connection.execute(_APPLY_SETTINGS, [list(_SESSION_SETTINGS), list(_SESSION_SETTINGS.values())])

    def has_own_session(self) -> bool:
        """False behind a pooler that lends a server process for only a transaction or a statement."""
        if _server_process(self) == self.connection.info.backend_pid:
            return True
        # Such a pooler either gives two clients the same process, or gives one client several.
        with closing(self.copy()) as other:
            seen = {(client, _server_process(client)) for client in (self, self, other, other) * 3}
        return len(seen) == len({process for _, process in seen}) == 2

    def create_cursor(self, name: Any = None) -> Any:
        # Django's own cursor writes the values into the text, so it has nothing to prepare.
        is_preparing = self.connection.prepare_threshold is not None
        cursor: Any = psycopg.Cursor(self.connection) if is_preparing else super().create_cursor(name)
        # Django reads times in Python, to set their zone. The session's is UTC already, so C can do it.
        cursor.adapters.register_loader(_TIMESTAMPTZ, _FAST_LOADER)
        return cursor

    @contextmanager
    def preparing_cursor(self) -> Iterator[CursorWrapper]:
        """The server keeps its statements, parsed and planned, for the rest of the session."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        if self._plans_used_seconds > REPLAN_SECONDS:
            self._plans_used_seconds = 0
            # It comes by the clock, so it stays out of Django's count of the caller's queries.
            with self.wrap_database_errors:
                self.connection.execute("DISCARD PLANS")
        session, began = self.connection, time.monotonic()
        session.prepare_threshold = 0
        try:
            with self.cursor() as cursor:
                yield cursor
        finally:
            # Or psycopg would keep the text of the last hundred statements, however large.
            session.prepare_threshold = None
            self._plans_used_seconds += time.monotonic() - began

    @contextmanager
    def without_deadlines(self) -> Iterator[None]:
        """For migrations, which may work for long on either side of the connection."""
        self._no_deadline = True
        with self.cursor() as cursor:
            cursor.execute("SHOW idle_in_transaction_session_timeout")
            usual = cursor.fetchone()
            cursor.execute("SET idle_in_transaction_session_timeout = 0")
            try:
                yield
            finally:
                self._no_deadline = False
                cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", usual)


def _server_process(database: base.DatabaseWrapper) -> int:
    with database.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return int(cursor.fetchone()[0])
