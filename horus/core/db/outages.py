"""Tells an outage, which passes and deserves one line, from a bug, which deserves a traceback."""

import logging
import sqlite3

from django.db import InterfaceError, OperationalError

from horus.core.text import one_line

# PostgreSQL's SQLSTATEs, whole or by class: connection, sign-in, deadlock, resources, an object in use,
# a lock, a shutdown or a cancel, and input or output.
_PASSING_STATES = ("08", "28", "40", "53", "55006", "55P03", "57", "58")
# Out of memory, and cancelled, as by `statement_timeout`.
_OVERLOAD_STATES = ("53200", "57014")


def is_outage(error: Exception) -> bool:
    """Whether waiting may help. Django's OperationalError also covers what never passes, such as a limit."""
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    if state := _sqlstate(error):
        return state.startswith(_PASSING_STATES)
    # SQLite gives this code to a fault in the statement, and others to locks, disks and memory.
    return getattr(error.__cause__, "sqlite_errorcode", None) != sqlite3.SQLITE_ERROR


def is_overload(error: Exception) -> bool:
    """An outage that the statement itself may cause, every time."""
    return _sqlstate(error) in _OVERLOAD_STATES


def _sqlstate(error: Exception) -> str | None:
    return getattr(error.__cause__, "sqlstate", None)


def log_failure(logger: logging.Logger, what: str, error: Exception) -> None:
    import kombu.exceptions
    import redis

    if is_outage(error) or isinstance(error, redis.RedisError | kombu.exceptions.OperationalError | OSError):
        logger.warning("%s, and will be tried again: %s", what, one_line(str(error)))
    else:
        logger.error("%s, and will be tried again.", what, exc_info=error)
