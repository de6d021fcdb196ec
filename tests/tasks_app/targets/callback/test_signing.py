import time

import pytest
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from horus.core.outbound.signing import new_secret
from tasks_app.targets.callback.signing import signature_headers

BODY = '{"name": "café"}'.encode()


def test_either_secret_verifies_during_a_rotation():
    secrets = [new_secret(), new_secret()]
    headers = signature_headers(secrets, "task-1", int(time.time()), BODY)
    assert headers["webhook-id"] == "task-1"
    for secret in secrets:
        assert secret.startswith("whsec_")
        assert Webhook(secret).verify(BODY, headers) == {"name": "café"}


def test_another_secret_or_body_does_not_verify():
    secret = new_secret()
    headers = signature_headers([secret], "task-1", int(time.time()), BODY)
    for key, body in [(new_secret(), BODY), (secret, BODY + b" ")]:
        with pytest.raises(WebhookVerificationError):
            Webhook(key).verify(body, headers)
