from tests.support.receiver import Receiver
from tests.support.tls import certify
from tests.support.waiting import wait_for


def test_a_callback_needs_a_trusted_certificate_for_its_own_name(embedded, tmp_path):
    with Receiver(certify(tmp_path)) as receiver:
        embedded.env["SSL_CERT_FILE"] = str(tmp_path / "certificate.pem")
        embedded.serve()

        def call(host):
            url = f"https://{host}:{receiver.port}/{host}"
            task = embedded.api("POST", "/tasks", {"handler_url": url, "max_attempts": 1})
            path = f"/tasks/{task['task_id']}"
            wait_for(lambda: embedded.api("GET", path)["status"] in ("completed", "error"))
            return embedded.api("GET", path)

        assert call("localhost")["status"] == "completed"
        assert "was rejected: IP address mismatch" in call("127.0.0.1")["runs"][0]["error"]
        assert [request.path for request in receiver.requests] == ["/localhost"]
