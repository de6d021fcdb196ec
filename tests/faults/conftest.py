import pytest

from tests.support.deployment import Scaled
from tests.support.servers.proxy import Proxy
from tests.support.servers.services import Postgres
from tests.support.skipping import require


@pytest.fixture
def database_server():
    """This test's own, since it may be restarted."""
    require("PostgreSQL", Postgres.available())
    with Postgres() as server:
        yield server


@pytest.fixture
def horus(tmp_path, database_server, redis_server):
    with Scaled(tmp_path, database_server.create_database(), redis_server.url()) as deployment:
        deployment.env.update(
            SCHEDULE_CLAIM_SECONDS="30", SCHEDULE_RUNS_KEPT="1000", HORUS_CALLBACK_NETWORKS="127.0.0.1/32"
        )
        deployment.migrate()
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
