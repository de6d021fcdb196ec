"""Setting, listing and deleting named secrets: by the API, the command line and the client."""

import pytest
from cryptography.fernet import Fernet

from horus.accounts import keys
from horus.accounts.models import Tenant
from horus.client import Client
from horus.core import encryption
from tasks_app.models import Secret
from tasks_app.operations.secrets import MAX_CHARACTERS, set_secret
from tests.horus.client.conftest import InProcess
from tests.support.racing import at_once, needs_row_locks

PATH = "/tenants/default/secrets"
VALUE = "correct-horse-battery"


def test_a_secret_is_set_replaced_listed_and_deleted_and_never_read_back(api, operator, outsider, key):
    client = api(operator)
    created = client.call("PUT", f"{PATH}/model_key", {"value": "first-of-two"})
    replaced = client.call("PUT", f"{PATH}/model_key", {"value": VALUE})
    client.call("PUT", "/tenants/elsewhere/secrets/model_key", {"value": "theirs"})

    assert (created.status_code, replaced.status_code) == (201, 200)
    assert set(replaced.json()) == {"name", "created_at", "updated_at"}
    assert client.get(PATH).json() == {"secrets": [replaced.json()], "next": None}
    assert client.get(f"{PATH}/model_key").status_code == 405
    assert Secret.objects.get(tenant=operator.tenant).value == VALUE

    assert [client.delete(f"{PATH}/model_key").status_code for _ in range(2)] == [204, 404]
    assert Secret.objects.get().value == "theirs"


def test_the_client_manages_them_whatever_they_and_their_tenant_are_called(operator, key):
    tenant = Tenant.objects.create(name="hosts/café 1").name
    horus = Client("http://testserver", keys.issue(operator), transport=InProcess())
    for name in ("secrets", "v1.token"):
        assert horus.secrets.set(tenant, name, VALUE).name == name
    assert [secret.name for secret in horus.secrets.list(tenant, page_size=1)] == ["v1.token", "secrets"]
    horus.secrets.delete(tenant, "secrets")
    assert Secret.objects.get().name == "v1.token"


def test_the_doctor_names_a_tenant_whose_schedule_lacks_its_secret(horus, operator, key):
    horus("agent", "create", "helper", "--model", "openai:x", "--api-key-secret", "model_key")
    horus("schedule", "create", "brief", "--cron", "@daily", "--agent", "helper", "--prompt", "Hi")
    found = horus.attempt("doctor").out
    assert "model_key (tenant default)" in found and "OPENAI_API_KEY" not in found

    set_secret(operator, "default", "model_key", {"value": VALUE})
    assert "model_key" not in horus.attempt("doctor").out


def test_bad_input_is_refused_without_being_repeated(api, operator, key):
    client = api(operator)
    values = [
        "",
        " \n",
        7,
        None,
        f"{VALUE}\0",
        f"{VALUE}\ud800",
        VALUE * MAX_CHARACTERS,
        encryption.MARK + VALUE,
    ]
    answers = [client.call("PUT", f"{PATH}/name", {"value": value}) for value in values]
    answers += [client.call("PUT", f"{PATH}/name", body) for body in ({}, [VALUE], f'{{"value": "{VALUE}')]
    names = ["a%20b", "-a", "caf%C3%A9", "a" * 101, f"sk-{VALUE}", "gsk_4fT9zQ1xW8bN3mK7pL2vR6yH"]
    answers += [client.call("PUT", f"{PATH}/{name}", {"value": VALUE}) for name in names]

    assert {answer.status_code for answer in answers} == {400}
    assert not [answer.text for answer in answers if VALUE in answer.text]
    assert client.call("PUT", "/tenants/no%00body/secrets/name", {"value": VALUE}).status_code == 404
    assert client.delete(f"{PATH}/a%00b").status_code == 404
    assert not Secret.objects.exists()


def test_a_secret_goes_with_its_tenant(operator, key):
    tenant = Tenant.objects.create(name="gone")
    set_secret(operator, "gone", "token", {"value": VALUE})
    tenant.delete()
    assert not Secret.objects.exists()


def test_scaled_out_a_secret_is_refused_until_there_is_a_key(api, operator, settings):
    settings.HORUS_EMBEDDED = False
    refused = api(operator).call("PUT", f"{PATH}/token", {"value": VALUE})

    assert refused.status_code == 409
    assert "Set HORUS_ENCRYPTION_KEYS" in refused.json()["detail"]
    assert not Secret.objects.exists() and not encryption.generated_key_file().exists()


def test_embedded_horus_makes_a_key_for_its_first_secret_and_can_move_to_the_setting(
    horus, operator, settings, monkeypatch, tmp_path
):
    # On PostgreSQL, an embedded command makes an empty file of the database's name.
    monkeypatch.chdir(tmp_path)
    settings.HORUS_EMBEDDED, file = True, encryption.generated_key_file()
    assert horus.json("secret", "list") == {"secrets": []} and not file.exists()
    set_secret(operator, "default", "token", {"value": VALUE})
    assert file.stat().st_mode & 0o777 == 0o600
    assert "Set HORUS_ENCRYPTION_KEYS" in horus.refused("secret", "encrypt")

    settings.HORUS_ENCRYPTION_KEYS = (Fernet.generate_key().decode(),)
    assert Secret.objects.get().value == VALUE
    horus("secret", "encrypt")
    file.unlink()
    assert Secret.objects.get().value == VALUE


def test_a_damaged_key_file_is_named_and_left_alone(api, operator, settings):
    settings.HORUS_EMBEDDED = True
    encryption.generated_key_file().write_text("half-a-key")
    refused = api(operator).call("PUT", f"{PATH}/token", {"value": VALUE})

    assert refused.status_code == 409
    assert "encryption_key cannot be used" in refused.json()["detail"]
    assert encryption.generated_key_file().read_text() == "half-a-key"


def test_the_command_reads_the_value_from_standard_input(horus, outsider, key, stdin):
    stdin(b"line one\nline two\n")
    assert horus("secret", "set", "pem", "--tenant", "elsewhere").out.startswith("Created the secret pem")
    assert Secret.objects.get(tenant=outsider.tenant).value == "line one\nline two"
    listed = horus("secret", "list", "--tenant", "elsewhere").out
    assert "pem" in listed and "line" not in listed

    for typed, cause in ((b"", "blank"), (b"\xff", "UTF-8"), (b"x" * 10**6, "no more than")):
        stdin(typed)
        assert cause in horus.refused("secret", "set", "pem")
    assert "no secret" in horus.refused("secret", "delete", "pem")
    assert "no tenant named nobody" in horus.refused("secret", "list", "--tenant", "nobody")
    horus("secret", "delete", "pem", "--tenant", "elsewhere")
    assert not Secret.objects.exists()


@needs_row_locks
@pytest.mark.django_db(transaction=True)
def test_two_who_set_a_new_secret_at_once_both_succeed(operator, key):
    results = at_once([lambda: set_secret(operator, "default", "token", {"value": VALUE})] * 4)
    assert sorted(is_new for _, is_new in results) == [False, False, False, True]
