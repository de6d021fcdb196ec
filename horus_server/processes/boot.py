"""What is checked before a server process starts, so that a mistake is one line and not a traceback."""

import fcntl
import os

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from horus.accounts import plugins
from horus.core import redis
from horus.core.db import storage
from tasks_app.targets.handler import catalog


def check_scaled_out() -> None:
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
    check_surroundings()
    storage.require_schema()


def check_surroundings() -> None:
    check_redis()
    load_users_code()


def check_redis() -> None:
    from redis import RedisError

    try:
        redis.client().ping()
    except (RedisError, ValueError) as error:
        raise ImproperlyConfigured(f"REDIS_URL: Redis cannot be used: {error}") from None


def load_users_code() -> None:
    catalog.load_modules()
    plugins.resolver()
    plugins.provider()


def claim_data_folder() -> None:
    """Hold the folder until this process ends, however it ends."""
    lock = os.open(settings.HORUS_DATA_DIR / "serve.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ImproperlyConfigured(f"Another `horus serve` is using {settings.HORUS_DATA_DIR}.") from None
