"""Redis, for locks and for waking beat. Nothing in it needs to survive."""

import contextlib
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction

if TYPE_CHECKING:
    from redis import Redis

BELL = "horus:wake"
TIMEOUT_SECONDS = 3


@cache
def client() -> "Redis":
    if not settings.REDIS_URL:
        import fakeredis

        return fakeredis.FakeRedis()
    import redis

    return redis.Redis.from_url(
        settings.REDIS_URL, socket_timeout=TIMEOUT_SECONDS, socket_connect_timeout=TIMEOUT_SECONDS, retry=None
    )


def wake_beat() -> None:
    """Have beat look at once when this transaction commits. If the call is lost, it looks within a tick."""
    # Without a server, only the process that runs beat has a Redis to ring.
    if settings.REDIS_URL or client.cache_info().currsize:
        transaction.on_commit(_ring)


def _ring() -> None:
    from redis import RedisError

    with contextlib.suppress(RedisError):
        client().publish(BELL, "")
