import pytest
from django.test import Client

from horus.accounts.operations import create_account
from horus.core import redis
from horus_server import throttling

PASSWORD = "a long password"


@pytest.fixture
def member(owner):
    owner.set_password(PASSWORD)
    owner.save()
    return {"username": owner.name, "password": PASSWORD}


def test_signing_in_opens_the_page_and_the_api_until_signing_out(client, member):
    assert client.get("/").url == "/login"
    assert client.post("/login", member).url == "/"
    assert client.get("/").status_code == client.get("/api/schedules").status_code == 200

    assert client.get("/logout").status_code == 405
    assert client.post("/logout").url == "/login"
    assert client.get("/api/schedules").status_code == 401


def test_a_wrong_password_and_an_inactive_account_get_the_same_answer(client, owner, member):
    wrong = client.post("/login", member | {"password": "a guess"})
    owner.is_active = False
    owner.save()
    for answer in (wrong, client.post("/login", member)):
        assert "The name or the password is wrong." in answer.text
    assert client.get("/").url == "/login"


def test_signing_in_never_leads_to_another_site(client, member):
    assert client.post("/login?next=https://elsewhere.example/", member).url == "/"


def test_signing_in_is_throttled(client, member, monkeypatch):
    redis.client().flushall()
    monkeypatch.setattr(throttling, "SIGN_INS_PER_NAME", 0)
    assert client.post("/login", member).status_code == 429


def test_a_session_writes_only_with_the_token_that_the_page_sets(owner):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner)
    token = client.get("/").cookies["horus_csrf"].value

    def preview(**headers):
        return client.post("/api/schedules/preview", {"cron": "@daily"}, "application/json", headers=headers)

    assert preview().status_code == 403
    assert preview(x_csrftoken=token).status_code == 200


@pytest.mark.parametrize("path", ["/", "/login"])
def test_pages_allow_no_inline_code_and_no_other_origin(client, owner, path):
    client.force_login(owner)
    rules = [rule.split() for rule in client.get(path)["Content-Security-Policy"].split("; ")]
    assert ["default-src", "'none'"] in rules
    assert {source for name, *sources in rules if name.endswith("-src") for source in sources} == {
        "'none'",
        "'self'",
    }


def test_each_account_is_offered_only_what_it_may_do(client, operator, owner):
    def offered(account):
        client.force_login(account)
        text = client.get("/").text
        return [tab for tab in ("Schedules", "Chats", "Usage", "Admin") if f">{tab}</a>" in text]

    assert offered(operator) == ["Schedules", "Chats", "Usage", "Admin"]
    assert offered(owner) == ["Schedules", "Chats", "Usage"]
    assert offered(create_account({"name": "guest"})) == ["Chats", "Usage"]
