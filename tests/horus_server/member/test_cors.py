import pytest
from django.core.exceptions import ImproperlyConfigured

from horus import environment

HOST = "https://app.example"


def preflight(client, path="/api/schedules", origin=HOST):
    return client.options(path, headers={"Origin": origin, "Access-Control-Request-Method": "POST"})


def test_cors_is_off_by_default(client, api, owner):
    for answer in (preflight(client), api(owner).get("/schedules", headers={"Origin": HOST})):
        assert not [name for name in answer.headers if name.lower().startswith("access-control")]


def test_a_listed_origin_may_call_the_api_with_a_token_but_not_with_cookies(client, db, settings):
    settings.CORS_ALLOWED_ORIGINS = [HOST]
    allowed = preflight(client)
    assert allowed["Access-Control-Allow-Origin"] == HOST
    assert {"authorization", "if-match"} <= set(allowed["Access-Control-Allow-Headers"].split(", "))
    assert "etag" in allowed["Access-Control-Expose-Headers"]
    assert "Access-Control-Allow-Credentials" not in allowed
    # The page must be able to read a refusal too.
    assert client.get("/api/schedules", headers={"Origin": HOST})["Access-Control-Allow-Origin"] == HOST

    assert "Access-Control-Allow-Origin" not in preflight(client, origin=f"{HOST}.other.example")
    assert "Access-Control-Allow-Origin" not in preflight(client, "/login")


def test_origins_are_kept_as_a_browser_writes_them(monkeypatch):
    monkeypatch.setenv("ORIGINS", "https://App.example:443/, http://localhost:3000")
    assert environment.origins("ORIGINS") == (HOST, "http://localhost:3000")


@pytest.mark.parametrize("value", ["*", "null", "app.example", "https://*.example", f"{HOST}/a", f"{HOST}:x"])
def test_what_is_not_an_origin_stops_the_boot(monkeypatch, value):
    monkeypatch.setenv("ORIGINS", value)
    with pytest.raises(ImproperlyConfigured, match=r"^ORIGINS must be a comma-separated list of origins"):
        environment.origins("ORIGINS")
