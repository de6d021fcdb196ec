"""The identity resolver that ships with Horus: a bearer JWT, checked against its issuer's JWKS."""

from typing import Any

import jwt
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from horus.accounts.identity import Credentials, Identity
from horus.accounts.jwks import KeySet
from horus.accounts.models import DEFAULT_TENANT

# With a symmetric algorithm, whoever can read the JWKS could sign.
ALGORITHMS = (*(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA")


class JwtResolver:
    def __init__(self) -> None:
        needed = ("HORUS_JWT_JWKS_URL", "HORUS_JWT_ISSUER", "HORUS_JWT_AUDIENCE")
        if missing := [name for name in needed if not getattr(settings, name)]:
            raise ImproperlyConfigured(f"The JWT resolver needs {', '.join(missing)}.")
        self._keys = KeySet(settings.HORUS_JWT_JWKS_URL)

    def resolve(self, credentials: Credentials) -> Identity | None:
        scheme, _, token = credentials.get("Authorization", "").partition(" ")
        claims = self._verified(token.strip()) if scheme.lower() == "bearer" else None
        if claims is None or not _is_for_horus(claims):
            return None
        # A token that lacks its tenant is refused, rather than let into the default one.
        tenant_claim = settings.HORUS_JWT_TENANT_CLAIM
        tenant = _claim(claims, tenant_claim) if tenant_claim else DEFAULT_TENANT
        tenant = str(tenant) if type(tenant) is int else tenant
        return Identity(
            subject=claims["sub"],
            tenant=tenant,
            roles=_roles(claims, tenant if tenant_claim else None),
            email=_claim(claims, settings.HORUS_JWT_EMAIL_CLAIM),
        )

    def _verified(self, token: str) -> dict[str, Any] | None:
        try:
            header = jwt.get_unverified_header(token)
            key = self._keys.find(header.get("kid")) if header.get("alg") in ALGORITHMS else None
            if key is None:
                return None
            return jwt.decode(
                token,
                key,
                algorithms=ALGORITHMS,
                issuer=settings.HORUS_JWT_ISSUER,
                leeway=settings.HORUS_JWT_LEEWAY_SECONDS,
                # PyJWT looks for the audience only in `aud`.
                options={"require": ["exp", "sub"], "verify_aud": False},
            )
        except jwt.PyJWTError:
            return None


def _is_for_horus(claims: dict[str, Any]) -> bool:
    found = _claim(claims, settings.HORUS_JWT_AUDIENCE_CLAIM)
    audiences = found if isinstance(found, list) else [found]
    return any(audience in audiences for audience in settings.HORUS_JWT_AUDIENCE)


def _roles(claims: dict[str, Any], tenant: str | None) -> Any:
    roles = _claim(claims, settings.HORUS_JWT_ROLES_CLAIM) or ()
    if isinstance(roles, dict) and all(isinstance(grants, dict) for grants in roles.values()):
        # Zitadel's {role: {organisation's id: its domain}}. A role in one tenant is none in another.
        return [
            role
            for role, grants in roles.items()
            if grants and (tenant is None or tenant in (*grants, *grants.values()))
        ]
    return [roles] if isinstance(roles, str) else roles


def _claim(claims: Any, path: str) -> Any:
    """Follow a dotted path. A claim's own name may hold dots too, as `https://shop.example/roles` does."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    outer = max((name for name in claims if path.startswith(f"{name}.")), key=len, default=None)
    return None if outer is None else _claim(claims[outer], path.removeprefix(f"{outer}."))
