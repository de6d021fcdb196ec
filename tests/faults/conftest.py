from functools import cache

import pytest

from tests.support.deployment import Scaled
from tests.support.servers.proxy import Proxy
from tests.support.servers.services import Redis

TEMPLATE = "migrated"


@cache
def migrate_template(server, folder):
    """Migrating takes seconds, and copying the result does not. Returns the key that each copy accepts."""
    with Redis() as redis:
        deployment = Scaled(folder, server.create_database(TEMPLATE), redis.url())
        deployment.migrate()
    return deployment.key


@pytest.fixture
def horus(tmp_path, tmp_path_factory, database_server, redis_server):
    key = migrate_template(database_server, tmp_path_factory.getbasetemp())
    url = database_server.create_database(template=TEMPLATE)
    with Scaled(tmp_path, url, redis_server.url()) as deployment:
        deployment.key = key
        deployment.env.update(
            SCHEDULE_CLAIM_SECONDS="30", SCHEDULE_RUNS_KEPT="1000", HORUS_CALLBACK_NETWORKS="127.0.0.1/32"
        )
        deployment.start("web")
        yield deployment
        assert "Traceback" not in deployment.logs, deployment.logs[-5000:]


@pytest.fixture
def database_proxy(database_server):
    with Proxy(database_server.port) as proxy:
        yield proxy


@pytest.fixture
def redis_proxy(redis_server):
    with Proxy(redis_server.port) as proxy:
        yield proxy
