"""The JWT resolver, against a JWKS that is served over HTTP."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from horus.accounts import jwks, owners, plugins
from horus.accounts.models import Account

KEYS = {
    "first": ("ES256", ec.generate_private_key(ec.SECP256R1())),
    "second": ("RS256", rsa.generate_private_key(65537, 2048)),
    "third": ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
    "shared": ("HS256", b"published-by-mistake-" * 2),
}


class Issuer:
    def __init__(self, receiver, api):
        self.receiver, self.client, self.seconds = receiver, api(None), 0

    def publish(self, *names):
        def public(name):
            algorithm, key = KEYS[name]
            key = key if isinstance(key, bytes) else key.public_key()
            return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | {"kid": name}

        self.receiver.script("/jwks", (200, None, json.dumps({"keys": list(map(public, names))})))

    def token(self, key="first", kid=None, **changes):
        claims = {"sub": "reader", "iss": "https://login.example", "aud": "horus", "exp": time.time() + 600}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        algorithm, secret = KEYS[key]
        return jwt.encode(claims, secret, algorithm, {} if kid == "" else {"kid": kid or key})

    def status(self, token):
        return self.client.get("/schedules", headers={"Authorization": f"Bearer {token}"}).status_code

    @property
    def fetches(self):
        return len(self.receiver.requests)


@pytest.fixture
def issuer(settings, receiver, api, monkeypatch):
    settings.HORUS_IDENTITY_RESOLVER = "horus.accounts.jwt.JwtResolver"
    settings.HORUS_JWT_JWKS_URL = receiver.url("/jwks")
    settings.HORUS_JWT_ISSUER, settings.HORUS_JWT_AUDIENCE = "https://login.example", ("horus",)
    issuer = Issuer(receiver, api)
    issuer.publish("first")
    monkeypatch.setattr(jwks, "monotonic", lambda: issuer.seconds)
    yield issuer
    plugins._load.cache_clear()


def test_tokens_of_every_asymmetric_family_sign_in_with_one_fetch(issuer):
    issuer.publish(*KEYS)

    assert [issuer.status(issuer.token(key)) for key in KEYS] == [200, 200, 200, 401]
    assert (issuer.fetches, Account.objects.get().name) == (1, "default:reader")


def test_a_token_may_leave_the_only_key_unnamed(issuer):
    assert issuer.status(issuer.token(kid="")) == 200


def test_a_token_that_is_wrong_in_any_way_is_refused(issuer):
    issuer.publish("first", "shared")
    wrong = {
        "expired": issuer.token(exp=time.time() - 60),
        "everlasting": issuer.token(exp=None),
        "early": issuer.token(nbf=time.time() + 300),
        "other issuer": issuer.token(iss="https://login.example.org"),
        "no issuer": issuer.token(iss=None),
        "other audience": issuer.token(aud="shop"),
        "no audience": issuer.token(aud=None),
        "no subject": issuer.token(sub=None),
        "NUL": issuer.token(sub="a\0"),
        "roles as an object": issuer.token(roles={"member": False}),
        "other key": issuer.token("second", kid="first"),
        "symmetric key": issuer.token(kid="shared"),
        "unsigned": jwt.encode({"sub": "reader"}, None, "none", {"kid": "first"}),
        "cut": issuer.token()[:-10],
        "junk": "é.é.é",
    }

    assert {name: issuer.status(token) for name, token in wrong.items()} == dict.fromkeys(wrong, 401)
    assert not Account.objects.exists()


def test_claims_are_found_by_dotted_paths(issuer, settings):
    settings.HORUS_JWT_TENANT_CLAIM = "org.id"
    settings.HORUS_JWT_ROLES_CLAIM = "https://shop.example/access.roles"
    settings.HORUS_JWT_EMAIL_CLAIM = "https://shop.example/email"
    claims = {"https://shop.example/access": {"roles": "member"}, "https://shop.example/email": "a@b.example"}

    assert issuer.status(issuer.token(**claims)) == 401
    assert issuer.status(issuer.token(org={"id": 42}, **claims)) == 200
    account = Account.objects.get()
    assert (account.tenant.name, account.roles, account.email) == ("42", {"member"}, "a@b.example")


def test_a_cognito_access_token_names_its_audience_in_another_claim(issuer, settings):
    token = issuer.token(aud=None, client_id="horus", token_use="access", **{"cognito:groups": ["member"]})
    assert issuer.status(token) == 401

    settings.HORUS_JWT_AUDIENCE_CLAIM, settings.HORUS_JWT_ROLES_CLAIM = "client_id", "cognito:groups"
    assert (issuer.status(token), Account.objects.get().roles) == (200, {"member"})
    for client_id in (None, "shop", "not-horus", {"horus": True}):
        assert issuer.status(issuer.token(client_id=client_id)) == 401


@pytest.mark.parametrize(
    ("tenant", "roles"), [(None, {"member", "manager"}), ("101", {"member"}), ("acme.example", {"member"})]
)
def test_a_zitadel_role_counts_in_the_organisation_that_granted_it(issuer, settings, tenant, roles):
    settings.HORUS_JWT_ROLES_CLAIM = "urn:zitadel:iam:org:project:roles"
    settings.HORUS_JWT_TENANT_CLAIM = "organisation" if tenant else ""
    grants = {"member": {"101": "acme.example"}, "manager": {"202": "other.example"}, "withdrawn": {}}

    assert issuer.status(issuer.token(organisation=tenant, **{settings.HORUS_JWT_ROLES_CLAIM: grants})) == 200
    assert Account.objects.get().roles == roles


def test_a_new_key_works_at_once_and_a_withdrawn_one_stops(issuer):
    assert issuer.status(issuer.token("first")) == 200
    issuer.publish("first", "second")
    assert issuer.status(issuer.token("second")) == 200

    issuer.publish("second")
    issuer.seconds += jwks.LIFE_SECONDS
    assert [issuer.status(issuer.token(key)) for key in ("first", "second")] == [401, 200]


def test_junk_tokens_cause_one_fetch_in_each_pause(issuer):
    for fetches in (1, 2):
        assert {issuer.status(issuer.token(kid=f"junk-{n}")) for n in range(20)} == {401}
        assert (issuer.status(issuer.token()), issuer.fetches) == (200, fetches)
        issuer.seconds += jwks.PAUSE_SECONDS


def test_junk_tokens_during_a_rotation_cannot_get_an_owner_suspended(issuer, monkeypatch):
    issuer.status(issuer.token())
    issuer.status(issuer.token(kid="junk"))
    issuer.publish("second")

    class Provider:
        def credentials_for(self, owner, *, request):
            return {"authorization": f"Bearer {issuer.token('second')}"}

    monkeypatch.setattr(plugins, "provider", Provider)
    monkeypatch.setattr(owners.connection, "close", lambda: None)
    with pytest.raises(owners.OwnerUnavailable):
        owners.resolve(Account.objects.get())
    issuer.seconds += jwks.PAUSE_SECONDS
    assert "authorization" in owners.resolve(Account.objects.get())


@pytest.mark.parametrize("reply", [500, (200, None, "<html>"), (200, None, '{"keys": []}')])
def test_a_jwks_outage_is_a_503_without_a_storm(issuer, reply):
    issuer.receiver.script("/jwks", reply)
    assert {issuer.status(issuer.token()) for _ in range(10)} == {503}
    assert issuer.fetches == 1

    issuer.publish("first")
    issuer.seconds += jwks.PAUSE_SECONDS
    assert issuer.status(issuer.token()) == 200
