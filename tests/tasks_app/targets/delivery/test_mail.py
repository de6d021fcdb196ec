"""Mail over TLS, to a real SMTP server."""

import pytest

from horus import environment as env
from tasks_app.targets.delivery import mail
from tasks_app.targets.delivery.formats import Content
from tests.support.servers.mailbox import Mailbox
from tests.support.servers.tls import certify


@pytest.mark.parametrize(("scheme", "mode"), [("smtps", "ssl_context"), ("smtp+tls", "tls_context")])
def test_mail_goes_only_to_a_trusted_server_with_an_id_that_names_no_worker(
    tmp_path, settings, monkeypatch, scheme, mode
):
    letter = "admin@example.com", Content("Brief", "All is well."), "the-task"
    with Mailbox(**{mode: certify(tmp_path)}) as mailbox:
        monkeypatch.setenv("EMAIL_URL", f"{scheme}://localhost:{mailbox.port}")
        for name, value in env.mail("EMAIL_URL").items():
            setattr(settings, name, value)
        settings.DEFAULT_FROM_EMAIL = "Horus <horus@bücher.example>"

        assert "certificate verify failed" in mail.send(*letter)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))
        mail.send(*letter)

    assert [each["Message-ID"] for each in mailbox.messages] == ["<the-task@xn--bcher-kva.example>"]
