import pytest

from horus.core import redis


@pytest.fixture(params=["fakeredis", "redis"])
def any_redis(request, settings):
    if request.param == "redis":
        settings.REDIS_URL = request.getfixturevalue("redis_server").url()
    redis.client.cache_clear()
    redis.client().flushall()
    yield
    redis.client.cache_clear()
