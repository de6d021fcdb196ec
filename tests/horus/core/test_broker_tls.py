"""Every connection to a broker checks its certificate and its host name."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tasks_app.targets.handler.built_in import celery_relay
from tests.support.deployment import Deployment
from tests.support.servers.services import HOST, TlsRedis
from tests.support.servers.tls import certify
from tests.support.skipping import require

pytestmark = pytest.mark.slow

# The Celery app reads the settings once, so each URL needs a process.
CONNECT = """
import json
from horus.celery import app
from horus.core import redis

def outcome(connect):
    try:
        connect()
    except Exception as error:
        return str(error)
    return "connected"

print(json.dumps([outcome(redis.client().ping), outcome(app.connection_for_write().connect)]))
"""


@pytest.fixture(scope="module")
def server():
    require("Redis", TlsRedis.available())
    with TlsRedis() as server:
        yield server


@pytest.mark.parametrize(
    ("url", "is_system_authority", "expected"),
    [
        ("rediss://localhost:{port}", False, "self.signed certificate"),
        ("rediss://127.0.0.1:{port}", True, "address mismatch"),
        ("rediss://127.0.0.1:{port}?ssl_ca_certs={authority}", False, "address mismatch"),
        ("rediss://localhost:{port}?ssl_ca_certs={authority}", False, None),
    ],
)
def test_locks_broker_and_relay_judge_redis_alike(
    server, tmp_path, settings, monkeypatch, url, is_system_authority, expected
):
    url = settings.HORUS_CELERY_BROKER_URL = url.format(port=server.port, authority=server.certificate)
    if is_system_authority:
        monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    env = Deployment(tmp_path, REDIS_URL=url).env

    outcomes = json.loads(subprocess.check_output([sys.executable, "-c", CONNECT], env=env))

    if expected is None:
        assert outcomes == ["connected", "connected"]
        celery_relay._publish("shop.tidy", {"queue": "celery"})
    else:
        assert all("certificate verify failed" in outcome for outcome in outcomes), outcomes
        with pytest.raises(ConnectionError, match=expected):
            celery_relay._publish("shop.tidy", {"queue": "celery"})


def test_the_relay_checks_the_host_name_of_an_amqp_broker(tmp_path, settings, monkeypatch):
    context = certify(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))

    def greeting(listener):
        try:
            with context.wrap_socket(listener.accept()[0], server_side=True) as client:
                return client.recv(4)
        except OSError:
            return None

    with socket.create_server((HOST, 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(10)
        port = listener.getsockname()[1]
        # The certificate is for the first of these alternatives.
        settings.HORUS_CELERY_BROKER_URL = f"amqps://localhost:{port};amqps://{HOST}:{port}"
        greetings = pool.map(greeting, [listener] * 2)
        with pytest.raises(ConnectionError):
            celery_relay._publish("shop.tidy", {"queue": "celery"})
        assert list(greetings) == [b"AMQP", None]
