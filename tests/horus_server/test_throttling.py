from types import SimpleNamespace

import pytest
from django.test import RequestFactory

from horus import environment
from horus.core import redis
from horus_server import throttling


@pytest.fixture(autouse=True)
def minute(monkeypatch):
    """An empty Redis, and a clock that stands 15 s into a minute until the test moves it."""
    redis.client().flushall()
    clock = SimpleNamespace(seconds=600_015, time=lambda: clock.seconds)
    monkeypatch.setattr(throttling, "time", clock)
    yield clock
    redis.client().flushall()


def test_an_account_past_its_rate_waits_for_the_next_minute(api, owner, teammate, settings, minute):
    settings.HORUS_API_REQUESTS_PER_MINUTE = 3
    eager = api(owner)
    assert [eager.get("/tasks").status_code for _ in range(4)] == [200, 200, 200, 429]
    refused = api(owner).get("/schedules")
    assert (refused.status_code, refused["Retry-After"]) == (429, "45") and refused.json()["detail"]
    assert api(teammate).get("/tasks").status_code == eager.get("/health").status_code == 200
    minute.seconds += 45
    assert eager.get("/tasks").status_code == 200


def test_guessing_a_password_is_throttled_without_locking_its_owner_out(client, operator):
    operator.set_password("the right password")
    operator.save()

    def sign_in(password, address):
        return client.post("/admin/login/", {"username": "admin", "password": password}, REMOTE_ADDR=address)

    assert {sign_in("a guess", "192.0.2.1").status_code for _ in range(throttling.SIGN_INS_PER_NAME)} == {200}
    refused = sign_in("the right password", "192.0.2.1")
    assert (refused.status_code, refused["Retry-After"]) == (429, "45")
    assert sign_in("the right password", "192.0.2.2").status_code == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("192.0.2.1", "198.51.100.7", "192.0.2.1"),
        ("10.0.0.1", "203.0.113.9, 198.51.100.7", "198.51.100.7"),
        ("10.0.0.1", "198.51.100.7, 10.0.0.2", "198.51.100.7"),
        ("10.0.0.1", "junk", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_only_trusted_proxies_name_the_client(settings, peer, forwarded, expected):
    settings.HORUS_TRUSTED_PROXIES = environment.networks("UNSET", "10.0.0.0/8")
    request = RequestFactory().get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert throttling.client_address(request) == expected
