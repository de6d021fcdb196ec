"""Real processes, which go on firing while their secrets are converted and their key is rotated."""

import pytest
from cryptography.fernet import Fernet
from standardwebhooks import Webhook

from horus.core.encryption import key_id
from tests.upgrades.stored import RELEASES, database_of

pytestmark = pytest.mark.slow

OLD, NEW = (Fernet.generate_key().decode() for _ in range(2))


def test_the_key_is_rotated_while_every_slot_fires(scaled, receiver):
    scaled.migrate()
    before = scaled.start("web", "beat", "worker", HORUS_ENCRYPTION_KEYS=f"{OLD},{NEW}")
    entry = {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url("/hook?token=hush-query")}
    scaled.api("POST", "/entries", entry)
    scaled.api("PUT", "/tenants/default/secrets/token", {"value": "hush-named"})
    secret = scaled.api("GET", "/accounts/admin/signing-secret")["secret"]
    receiver.wait_for(timeout=60)
    dump = database_of(scaled).dump()
    assert secret in dump and key_id(OLD) in dump

    scaled.env["HORUS_ENCRYPTION_KEYS"] = f"{NEW},{OLD}"
    scaled.start("beat", "worker")
    assert [process.stop() for process in before] == [0, 0, 0]
    assert f"All are now under the key {key_id(NEW)}" in scaled.horus("secret", "encrypt").stdout
    calls = receiver.wait_for(len(receiver.requests) + 2, timeout=60)

    dump = database_of(scaled).dump()
    assert "pulse" in dump and not [text for text in ("whsec_", "hush-", key_id(OLD)) if text in dump]
    slots = sorted({call.json["slot"] for call in calls})
    assert slots == list(range(slots[0], slots[-1] + 1))
    for call in calls:
        assert call.query["token"] == "hush-query"
        Webhook(secret).verify(call.body, dict(call.headers))
    assert not [text for text in ("hush-", secret, OLD, NEW, "cannot be decrypted") if text in scaled.logs]


def test_the_first_releases_database_needs_no_key_and_can_take_one(embedded):
    database = database_of(embedded)
    database.restore((RELEASES / "0.1.0/sqlite/database.sql").read_text())
    secret = embedded.horus("account", "secret", "admin").stdout.strip()
    assert secret in database.dump() and "encrypted:" not in database.dump()

    embedded.horus("secret", "encrypt", HORUS_ENCRYPTION_KEYS=OLD)
    assert "whsec_" not in database.dump()
    assert embedded.horus("account", "secret", "admin", HORUS_ENCRYPTION_KEYS=OLD).stdout.strip() == secret
