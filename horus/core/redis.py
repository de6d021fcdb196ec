"""Redis, for locks, counters and waking beat. Nothing in it needs to survive."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction

if TYPE_CHECKING:
    from redis import Redis

WAKE_CHANNEL = "horus:wake"
TIMEOUT_SECONDS = 3

_avoid_until = 0.0


@cache
def client() -> "Redis":
    if not settings.REDIS_URL:
        import fakeredis

        return fakeredis.FakeRedis()
    import redis

    return redis.Redis.from_url(
        settings.REDIS_URL, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS, retry=None
    )


@contextmanager
def if_available() -> Iterator["Redis | None"]:
    """For calls that may be lost. After a failure Redis is left alone briefly, so an outage slows little."""
    global _avoid_until
    # Without a server, only the process that has started its own Redis has one worth calling.
    if time.monotonic() < _avoid_until or not (settings.REDIS_URL or client.cache_info().currsize):
        yield None
        return
    from redis import RedisError

    try:
        yield client()
    except RedisError:
        _avoid_until = time.monotonic() + TIMEOUT_SECONDS


def wake_beat() -> None:
    """Have beat look at once when this transaction commits. If the call is lost, it looks within a tick."""
    transaction.on_commit(wake_beat_now)


def wake_beat_now() -> None:
    """Wake beat now. Unlike `wake_beat`, this needs no database."""
    with if_available() as redis:
        if redis is not None:
            redis.publish(WAKE_CHANNEL, "")
