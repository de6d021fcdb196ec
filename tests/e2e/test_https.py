import pytest

from horus.client import Client
from tests.support.servers.receiver import Receiver
from tests.support.servers.tls import certify

pytestmark = pytest.mark.slow


def test_a_callback_needs_a_trusted_certificate_for_its_own_name(embedded, tmp_path):
    context = certify(tmp_path)
    embedded.env["SSL_CERT_FILE"] = str(tmp_path / "certificate.pem")
    embedded.serve()
    with Receiver(context) as receiver, Client(embedded.url, embedded.key) as horus:

        def call(host):
            task = horus.tasks.create(handler_url=f"https://{host}:{receiver.port}/{host}", max_attempts=1)
            return horus.tasks.wait(task.task_id, timeout=20)

        assert call("localhost").status == "completed"
        assert "was rejected: IP address mismatch" in call("127.0.0.1").runs[0].error
        assert [request.path for request in receiver.requests] == ["/localhost"]
