"""The routes for tenants, accounts, keys and roles. They are for operators."""

from collections.abc import Iterator
from typing import Literal, TypedDict

from typing_extensions import Unpack

from horus.client import shapes
from horus.client.connection import Id, name_segment, segment
from horus.client.inputs import Moment
from horus.client.routes import PAGE_SIZE, Routes

Kind = Literal["person", "app", "operator"]


class TenantFields(TypedDict, total=False):
    active: bool
    daily_budget_usd: float | None
    monthly_budget_usd: float | None


class AccountChanges(TenantFields, total=False):
    kind: Kind
    email: str
    timezone: str
    roles: list[str]
    callback_prefixes: list[str]


class AccountOptions(AccountChanges, total=False):
    tenant: str


class KeyFields(TypedDict, total=False):
    label: str
    expires_at: Moment | None


class RoleFields(TypedDict, total=False):
    can_schedule: bool
    can_manage_tenant: bool


def _path(collection: str, name: str) -> str:
    return f"/{collection}/{name_segment(name)}"


class Tenants(Routes):
    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Tenant]:
        return self._api.items(shapes.Tenant, "/tenants", "tenants", page_size)

    def get(self, name: str) -> shapes.Tenant:
        return self._api.call(shapes.Tenant, "GET", _path("tenants", name))

    def create(self, name: str, **fields: Unpack[TenantFields]) -> shapes.Tenant:
        return self._api.call(shapes.Tenant, "POST", "/tenants", {"name": name, **fields})

    def update(self, name: str, **changes: Unpack[TenantFields]) -> shapes.Tenant:
        return self._api.call(shapes.Tenant, "PATCH", _path("tenants", name), changes)

    def delete(self, name: str) -> shapes.Erasure:
        """Stops its work at once, and begins to erase it. `erasures.wait` tells when that has finished."""
        return self._api.call(shapes.Erasure, "DELETE", _path("tenants", name))


class Accounts(Routes):
    def list(
        self, *, tenant: str | None = None, kind: Kind | None = None, page_size: int = PAGE_SIZE
    ) -> Iterator[shapes.Account]:
        return self._api.items(shapes.Account, "/accounts", "accounts", page_size, tenant=tenant, kind=kind)

    def get(self, name: str) -> shapes.Account:
        return self._api.call(shapes.Account, "GET", _path("accounts", name))

    def create(self, name: str, **fields: Unpack[AccountOptions]) -> shapes.Account:
        return self._api.call(shapes.Account, "POST", "/accounts", {"name": name, **fields})

    def update(self, name: str, **changes: Unpack[AccountChanges]) -> shapes.Account:
        """A list replaces the stored one."""
        return self._api.call(shapes.Account, "PATCH", _path("accounts", name), changes)

    def delete(self, name: str, *, transfer_to: str | None = None) -> shapes.Erasure:
        """Like `tenants.delete`. `transfer_to` is another of its tenant, which gets its schedules."""
        query = {"transfer_to": transfer_to}
        return self._api.call(shapes.Erasure, "DELETE", _path("accounts", name), query=query)

    def signing_secret(self, name: str) -> str:
        """What signs its callbacks. An app may ask for its own."""
        return self._api.call(shapes.SigningSecret, "GET", f"{_path('accounts', name)}/signing-secret").secret

    def rotate_signing_secret(self, name: str) -> str:
        """Gives the new one. Both sign for a day."""
        path = f"{_path('accounts', name)}/signing-secret/rotate"
        return self._api.call(shapes.SigningSecret, "POST", path).secret


class Keys(Routes):
    def list(self, account: str, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Key]:
        """Those that have not been revoked."""
        return self._api.items(shapes.Key, f"{_path('accounts', account)}/keys", "keys", page_size)

    def create(self, account: str, **fields: Unpack[KeyFields]) -> shapes.IssuedKey:
        """The answer's `key` cannot be had again."""
        return self._api.call(shapes.IssuedKey, "POST", f"{_path('accounts', account)}/keys", fields)

    def revoke(self, id: Id) -> None:
        self._api.delete(f"/keys/{segment(id)}")


class Roles(Routes):
    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Role]:
        return self._api.items(shapes.Role, "/roles", "roles", page_size)

    def get(self, name: str) -> shapes.Role:
        return self._api.call(shapes.Role, "GET", _path("roles", name))

    def create(self, name: str, **fields: Unpack[RoleFields]) -> shapes.Role:
        return self._api.call(shapes.Role, "POST", "/roles", {"name": name, **fields})

    def update(self, name: str, **changes: Unpack[RoleFields]) -> shapes.Role:
        return self._api.call(shapes.Role, "PATCH", _path("roles", name), changes)

    def delete(self, name: str) -> None:
        """Every account that holds it loses it."""
        self._api.delete(_path("roles", name))
