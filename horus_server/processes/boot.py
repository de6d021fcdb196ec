"""What is checked before a server process starts, so that a mistake is one line and not a traceback."""

import fcntl
import logging
import os

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from horus.accounts import plugins
from horus.core import redis
from horus.core.db import storage
from horus.core.text import one_line
from tasks_app.targets.handler import catalog

logger = logging.getLogger(__name__)


def check_scaled_out(*, needs_modules: bool = False) -> None:
    missing = [
        name
        for name, present in (
            ("DATABASE_URL (PostgreSQL)", not settings.HORUS_EMBEDDED),
            ("REDIS_URL", settings.REDIS_URL),
            ("SECRET_KEY", settings.HORUS_HAS_SECRET_KEY),
        )
        if not present
    ]
    if missing:
        raise ImproperlyConfigured(
            f"This command needs {', '.join(missing)}. On one machine, use: horus serve"
        )
    check_surroundings(needs_modules=needs_modules)
    storage.require_schema()


def check_surroundings(*, needs_modules: bool) -> None:
    check_redis()
    load_plugins()
    if needs_modules:
        catalog.load_modules()
    elif failure := catalog.why_not_loaded():
        logger.warning("This process goes by what the workers publish. %s", one_line(failure))


def check_redis() -> None:
    from redis import RedisError

    try:
        redis.client().ping()
    except (RedisError, ValueError) as error:
        raise ImproperlyConfigured(f"REDIS_URL: Redis cannot be used: {error}") from None


def load_plugins() -> None:
    plugins.resolver()
    plugins.provider()


def claim_data_folder() -> None:
    """Hold the folder until this process ends, however it ends."""
    lock = os.open(settings.HORUS_DATA_DIR / "serve.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ImproperlyConfigured(f"Another `horus serve` is using {settings.HORUS_DATA_DIR}.") from None
