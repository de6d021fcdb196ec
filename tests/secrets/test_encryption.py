"""With HORUS_ENCRYPTION_KEYS, no secret is in the clear, keys rotate, and a wrong key destroys nothing."""

import threading

import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.test import Client
from standardwebhooks import Webhook

from horus import environment
from horus.accounts.models import Account
from horus.accounts.operations import rotate_secret
from horus.core import encryption
from horus.core.db import reencryption
from horus.core.db.encrypted_fields import encrypted_fields
from schedules import operations
from schedules.models import Schedule
from tasks_app.models import Channel, Job, Origin, Run
from tasks_app.operations.secrets import set_secret
from tasks_app.targets.agent.profiles import create_agent
from tasks_app.targets.delivery.channels import create_channel
from tests.support import engine
from tests.support.dumps import dump
from tests.support.racing import needs_row_locks
from tests.support.waiting import wait_for

pytestmark = pytest.mark.django_db(transaction=True)

FILE = """
schedules:
  - name: applied
    cron: "@yearly"
    handler_url: %s
    headers: {X-One: "${FROM_VARIABLE}", X-Two: hush-beside-a-variable}
"""


def new_key():
    return Fernet.generate_key().decode()


class Stored:
    """A secret in every place that can hold one. Each begins with hush-, or is a signing secret."""

    def __init__(self, client, operator, receiver, worker):
        self.client, self.operator, self.receiver, self.worker = client, operator, receiver, worker

    def fill(self, horus, folder):
        url = self.receiver.url
        rotate_secret(self.operator)
        subscribed = self.client.post(
            "/subscriptions", {"url": url("/hush-events"), "types": ["task.failed"]}
        )
        assert subscribed.status_code == 201
        create_channel({"name": "chat", "url": f"json://127.0.0.1:{self.receiver.port}/hush-channel"})
        create_agent(
            {"name": "helper", "model": "tiny", "base_url": url("/v1"), "fetch_networks": ["127.0.0.1"]}
        )
        self.id = self.schedule(
            "callback",
            handler_url=url("/hook?token=hush-query"),
            headers={"Authorization": "Bearer hush-header"},
            deliver_to=["chat", url("/results?token=hush-results")],
            alert_to=["chat", url("/alerts?token=hush-alerts")],
        )
        self.watcher = self.schedule(
            "watcher", agent="helper", prompt="Hi", watch=[url("/feed?key=hush-watch")]
        )
        self.client.post("/entries", {"name": "entry", "cron": "@yearly", "handler_url": url("/?hush-entry")})
        self.client.post("/tasks", {"handler_url": url("/once"), "headers": {"X-Key": "hush-one-off"}})
        (folder / "horus.yaml").write_text(FILE % url())
        horus("apply", folder / "horus.yaml")
        self.assert_works()

    def schedule(self, name, **fields):
        created = self.client.post(
            "/schedules", {"name": name, "cron": "@yearly", "max_attempts": 1, **fields}
        )
        assert created.status_code == 201, created.json()
        return created.json()["id"]

    def run(self, *ids):
        queued = [self.client.post(f"/schedules/{id}/runs").json() for id in ids]
        self.worker.drain()
        return [self.client.get(f"/runs/{run['id']}").json() for run in queued]

    def assert_works(self):
        self.receiver.requests.clear()
        assert self.run(self.id)[0]["status"] == "succeeded"
        (call,), (result,) = self.receiver.at("/hook"), self.receiver.at("/results")
        assert (call.query["token"], call.headers["Authorization"]) == ("hush-query", "Bearer hush-header")
        assert result.query["token"] == "hush-results" and self.receiver.at("/hush-channel")
        for secret in (self.operator.secret, self.operator.previous_secret):
            Webhook(secret).verify(call.body, dict(call.headers))


@pytest.fixture
def stored(api, operator, receiver, worker, monkeypatch):
    monkeypatch.setenv("FROM_VARIABLE", "hush-variable")
    return Stored(api(operator), operator, receiver, worker)


def in_the_clear():
    return [line for line in dump().splitlines() if "hush-" in line or "whsec_" in line]


def ciphertexts():
    return {word for word in dump().replace('"', "'").split("'") if encryption.LABEL in word}


def test_a_dump_holds_no_secret_in_the_clear(key, stored, horus, tmp_path):
    stored.fill(horus, tmp_path)
    set_secret(stored.operator, "default", "token", {"value": "hush-named"})
    stored.client.patch(
        f"/schedules/{stored.id}", {"headers": {"Authorization": "***", "X-New": "hush-edit"}}
    )
    stored.assert_works()

    assert Job.objects.filter(origin=Origin.DELIVERY).exists()
    assert in_the_clear() == []
    for printed in (horus("dumpdata", "--format", "jsonl").out, horus("export").out):
        assert "callback" in printed and "hush-" not in printed.replace("hush-beside-a-variable", "")
    assert "0 changed" in horus("apply", tmp_path / "horus.yaml").out
    assert stored.client.get(f"/schedules/{stored.id}").json()["handler_url"].endswith("?token=hush-query")


def test_what_was_stored_in_the_clear_is_converted_and_then_rotated(
    stored, horus, settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(reencryption, "BATCH", 2)
    stored.fill(horus, tmp_path)
    assert len(in_the_clear()) >= 10 and not ciphertexts()
    read = stored.client.get(f"/schedules/{stored.id}")

    old, new = new_key(), new_key()
    settings.HORUS_ENCRYPTION_KEYS = (old,)
    set_secret(stored.operator, "default", "token", {"value": "hush-named"})
    assert "Run `horus secret encrypt`" in horus.attempt("doctor").out
    horus("secret", "encrypt")
    assert in_the_clear() == []

    settings.HORUS_ENCRYPTION_KEYS = (new, old)
    assert f"under the key {encryption.key_id(new)}" in horus("secret", "encrypt").out
    assert horus("secret", "encrypt").out.startswith("Rows encrypted: 0.")
    settings.HORUS_ENCRYPTION_KEYS = (new,)
    assert encryption.key_id(old) not in dump()
    after = stored.client.get(f"/schedules/{stored.id}")
    assert (after.json(), after["ETag"]) == (read.json(), read["ETag"])
    stored.assert_works()


@pytest.mark.parametrize("keys", [(new_key(),), ()], ids=["wrong", "none"])
def test_without_the_key_there_is_a_clear_error_and_nothing_is_lost(
    key, keys, stored, horus, settings, tmp_path
):
    stored.fill(horus, tmp_path)
    set_secret(stored.operator, "default", "token", {"value": "hush-named"})
    client, path, before = stored.client, f"/schedules/{stored.id}", ciphertexts()
    cause = f"The key {encryption.key_id(key)} is not in HORUS_ENCRYPTION_KEYS"
    settings.HORUS_ENCRYPTION_KEYS = keys
    stored.receiver.requests.clear()

    for run in stored.run(stored.id, stored.watcher):
        assert run["status"] == "failed" and cause in run["error"]
    assert {cause in run.error for run in Run.objects.filter(status="failed")} == {True}
    assert stored.receiver.requests == []
    for command in (("account", "secret", "admin"), ("channel", "test", "chat")):
        assert cause in horus.refused(*command)
    assert cause in client.get("/accounts/admin/signing-secret").json()["detail"]
    assert cause in horus.attempt("doctor").out
    assert ("Nothing was changed" if keys else "Set HORUS_") in horus.refused("secret", "encrypt")

    console = Client()
    console.force_login(stored.operator)
    pages = [
        client.get(page)
        for page in ("/schedules", "/entries", "/tasks", "/subscriptions", "/tenants/default/secrets")
    ]
    pages += [
        console.get(f"/admin/{page}/")
        for page in ("tasks_app/channel", f"schedules/schedule/{stored.id}/change")
    ]
    assert {page.status_code for page in pages} == {200}
    printed = [horus(*line.split()).out for line in ("schedule show callback", "channel list", "export")]
    assert encryption.LABEL not in str([page.text for page in pages] + printed)

    shown = client.get(path).json()
    sent_back = {name: shown[name] for name in ("handler_url", "headers", "deliver_to", "alert_to")}
    assert client.patch(path, {**sent_back, "jitter_secs": 1}).status_code == 200
    retyped = client.patch(path, {"handler_url": stored.receiver.url("/hook?token=hush-query")})
    assert retyped.status_code == 409 and cause in retyped.json()["detail"]
    for model in reencryption.models():
        for row in model.objects.all():
            row.save()
    if keys:
        assert cause in horus("secret", "encrypt", "--skip-unreadable").err
    assert before <= ciphertexts()

    settings.HORUS_ENCRYPTION_KEYS = (key, *keys)
    stored.assert_works()


def test_one_unreadable_row_stops_no_other_run_of_its_batch(key, stored, settings, receiver):
    ids = [stored.schedule(f"s{number}", handler_url=receiver.url(f"/?n={number}")) for number in range(5)]
    settings.HORUS_ENCRYPTION_KEYS = (new_key(), key)
    stored.client.patch(f"/schedules/{ids[2]}", {"name": "saved under a key that is then lost"})
    settings.HORUS_ENCRYPTION_KEYS = (key,)

    assert [run["error"] is None for run in stored.run(*ids)] == [True, True, False, True, True]
    assert sorted(request.query["n"] for request in receiver.requests) == ["0", "1", "3", "4"]


def test_after_a_key_is_lost_for_good_new_values_bring_a_schedule_back(key, stored, settings, receiver):
    id = stored.schedule("lost", handler_url=receiver.url("/?old"), headers={"X-Key": "old"})
    settings.HORUS_ENCRYPTION_KEYS = (new_key(),)
    stored.client.patch(
        f"/schedules/{id}", {"handler_url": receiver.url("/?new"), "headers": {"X-Key": "new"}}
    )
    assert "signing secret cannot be decrypted" in stored.run(id)[0]["error"]
    rotate_secret(stored.operator)

    assert stored.run(id)[0]["status"] == "succeeded"
    rotate_secret(stored.operator)
    assert reencryption.survey() == (0, {})


def test_ciphertext_cannot_be_handed_in_to_be_decrypted(key, stored, receiver):
    ciphertext = encryption.encrypt("another's", (key,))
    url = receiver.url(f"/?{ciphertext}")
    callback = {"name": "pasted", "cron": "@daily", "handler_url": receiver.url()}
    for field, value in {"handler_url": url, "headers": {"A": ciphertext}, "deliver_to": [url]}.items():
        assert stored.client.post("/schedules", callback | {field: value}).json()["detail"].startswith(field)


def test_an_edit_between_the_search_and_the_rewrite_is_kept(stored, settings, receiver, monkeypatch):
    id = stored.schedule("edited", handler_url=receiver.url("/?before"))
    settings.HORUS_ENCRYPTION_KEYS = (new_key(),)
    rewrite = reencryption._rewrite

    def edit_first(*arguments, **options):
        stored.client.patch(f"/schedules/{id}", {"handler_url": receiver.url("/?after")})
        return rewrite(*arguments, **options)

    monkeypatch.setattr(reencryption, "_rewrite", edit_first)
    assert reencryption.reencrypt(Job) == 1
    assert Job.objects.get().handler_url.endswith("?after")


@needs_row_locks
def test_a_row_that_is_being_edited_is_waited_for_and_holds_up_no_other(stored, settings, receiver):
    held, free = (
        stored.schedule(name, handler_url=receiver.url(f"/?hush-{name}")) for name in ("held", "free")
    )
    settings.HORUS_ENCRYPTION_KEYS = (new_key(),)

    def convert():
        reencryption.reencrypt(Job)
        connection.close()

    converting = threading.Thread(target=convert)
    with transaction.atomic():
        operations.update_schedule(stored.operator, held, {"handler_url": receiver.url("/?hush-edited")})
        converting.start()
        wait_for(lambda: Job.objects.filter(pk=free, handler_url__contains=encryption.LABEL).exists())
        assert converting.is_alive()
    converting.join()

    assert Job.objects.get(pk=held).handler_url.endswith("?hush-edited")
    assert "hush-" not in dump()


def test_without_a_key_the_herds_path_does_nothing_about_encryption(stored, receiver, time, monkeypatch):
    for number in range(3):
        fields = {"headers": {"X-Key": "a"}, "deliver_to": [receiver.url("/results?b")], "cron": "every 1m"}
        stored.schedule(f"s{number}", handler_url=receiver.url("/hook?c"), **fields)
    called = []
    for name in ("encrypt", "decrypt", "map_strings", "keys_for_named_secrets"):
        monkeypatch.setattr(encryption, name, lambda *_, name=name, **__: called.append(name))
    time.advance(minutes=1)
    engine.tick()
    stored.worker.drain()

    assert (len(receiver.at("/hook")), len(receiver.at("/results")), called) == (3, 3, [])
    for field in (field for model in (Account, Job, Schedule, Channel) for field in encrypted_fields(model)):
        assert field.get_db_converters(connection) in ([], [getattr(field, "from_db_value", None)])


def test_the_setting_takes_keys_in_either_alphabet_and_does_not_repeat_a_bad_one(monkeypatch):
    monkeypatch.setenv("KEYS", f"{'+/' * 21}A=, {new_key()}")
    keys = environment.fernet_keys("KEYS")
    assert len(keys) == 2 and encryption.decrypt(encryption.encrypt("é", keys), keys[::-1]) == "é"

    monkeypatch.setenv("KEYS", f"{new_key()},hush-password")
    with pytest.raises(ImproperlyConfigured, match="openssl rand") as error:
        environment.fernet_keys("KEYS")
    assert "hush" not in str(error.value)
