"""Requests that the host's identity resolver vouches for."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection
from django.test.utils import CaptureQueriesContext

from horus import Identity
from horus.accounts import plugins
from horus.accounts.models import Account, Tenant
from tests.support.racing import at_once


def test_an_identity_becomes_a_person_of_its_tenant_on_first_sight(host, api):
    reader = host.sign_in(api, tenant="acme", email="reader@acme.example")

    assert reader.get("/schedules").json()["can_schedule"] is True
    account = Account.objects.get()
    assert (account.name, account.kind, account.tenant.name) == ("acme:reader", "person", "acme")
    assert (account.email, account.roles) == ("reader@acme.example", {"member"})
    assert not account.has_usable_password()


def test_each_request_refreshes_the_account_and_writes_only_what_changed(host, api):
    reader = host.sign_in(api)
    reader.get("/schedules")
    with CaptureQueriesContext(connection) as queries:
        assert reader.get("/schedules").status_code == 200
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}

    demoted = host.sign_in(api, roles=["guest"], email="new@example.com")
    assert demoted.get("/schedules").json()["can_schedule"] is False
    assert (Account.objects.get().roles, Account.objects.get().email) == ({"guest"}, "new@example.com")


def test_an_identity_matches_no_local_account_and_no_other_identity(host, api, operator):
    pairs = [("default", "admin"), ("a:b", "c"), ("a", "b:c"), ("a%3Ab", "c"), ("a", "b:c "), ("A", "b:c")]
    for tenant, subject in pairs:
        assert host.sign_in(api, subject, tenant).get("/schedules").json()["can_view_tenant"] is False

    people = Account.objects.filter(kind="person").values_list("tenant__name", "subject")
    assert sorted(people) == sorted(pairs)


def test_simultaneous_first_requests_make_one_account(host, api, transactional_db):
    clients = [host.sign_in(api, tenant="new", roles=["member", f"team-{n % 2}"]) for n in range(12)]

    answers = at_once(lambda client=client: client.get("/schedules") for client in clients)

    assert {answer.status_code for answer in answers} == {200}
    assert Account.objects.get().roles in ({"member", "team-0"}, {"member", "team-1"})


@pytest.mark.parametrize(
    "bad",
    [
        *({"subject": subject} for subject in ("", "a\0b", "\ud800", "a\nb", "x" * 256, 7, None)),
        *({"tenant": tenant} for tenant in ("", "a\0", "x" * 201, ":" * 200, None)),
        *({"roles": roles} for roles in ("member", {"a\0"}, ["x" * 151], [1], ["r"] * 1001, None)),
        *({"email": email} for email in ("a\0@example.com", "x" * 255)),
    ],
    ids=lambda bad: ascii(bad)[:30],
)
def test_an_identity_that_cannot_be_stored_is_refused(host, api, bad):
    headers = host.headers(Identity(**{"subject": "reader", **bad}))

    answer = api(None).get("/schedules", headers=headers)

    assert answer.status_code == 401
    assert next(iter(bad)) in answer.json()["detail"]
    assert not Account.objects.exists() and not Tenant.objects.exists()


def test_unknown_tokens_and_inactive_people_are_refused(host, api):
    reader = host.sign_in(api)
    assert reader.get("/schedules").status_code == 200
    Account.objects.update(is_active=False)

    assert reader.get("/schedules").status_code == 401
    assert api(None).get("/schedules").status_code == 401
    assert api(None).get("/schedules", headers={"Authorization": "Bearer junk"}).status_code == 401


def test_an_outage_is_a_503_that_spares_keys_and_the_console(host, api, operator, monkeypatch, caplog):
    def fail(self, credentials):
        raise OSError(f"Could not check {credentials['authorization']}")

    monkeypatch.setattr(host, "resolve", fail)
    console = api(None)
    console.client.force_login(operator)

    answer = host.sign_in(api).get("/schedules")

    assert (answer.status_code, answer["Retry-After"]) == (503, "5")
    assert "OSError" in caplog.text and "minted-" not in caplog.text + answer.text
    assert [client.get("/schedules").status_code for client in (api(operator), console)] == [200, 200]
    assert api(None).get("/health").status_code == 200
    assert api(None).get("/schedules", headers={"Authorization": "Bearer horus_revoked"}).status_code == 401


def test_a_cookie_signs_in_but_not_for_another_sites_page(host, api):
    host.tokens["login=yes"] = Identity("reader")

    def preview(site):
        extra = {"HTTP_COOKIE": "login=yes", "HTTP_SEC_FETCH_SITE": site}
        return api(None).post("/schedules/preview", {"cron": "@daily"}, **extra).status_code

    assert (preview("same-origin"), preview("cross-site")) == (200, 403)


@pytest.mark.parametrize(
    ("resolver", "provider", "cause"),
    [
        ("no.such.Class", "", "HORUS_IDENTITY_RESOLVER: no.such.Class cannot be loaded"),
        ("builtins.object", "", "has no method resolve"),
        ("", "tests.support.host.Host", "needs HORUS_IDENTITY_RESOLVER"),
        ("horus.accounts.jwt.JwtResolver", "", "needs HORUS_JWT_JWKS_URL, HORUS_JWT_ISSUER, HORUS_JWT_AUD"),
    ],
)
def test_a_bad_plug_in_is_named(settings, resolver, provider, cause):
    settings.HORUS_IDENTITY_RESOLVER, settings.HORUS_CREDENTIALS_PROVIDER = resolver, provider
    with pytest.raises(ImproperlyConfigured, match=cause):
        plugins.resolver()
        plugins.provider()
