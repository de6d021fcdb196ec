"""Tells an outage, which passes and deserves one line, from a bug, which deserves a traceback."""

import logging

from django.db import InterfaceError, OperationalError

from horus.core.text import one_line

DATABASE_OUTAGE = (OperationalError, InterfaceError)


def log_failure(logger: logging.Logger, what: str, error: Exception) -> None:
    import kombu.exceptions
    import redis

    if isinstance(error, (*DATABASE_OUTAGE, redis.RedisError, kombu.exceptions.OperationalError, OSError)):
        logger.warning("%s, and will be tried again: %s", what, one_line(str(error)))
    else:
        logger.error("%s, and will be tried again.", what, exc_info=error)
