"""Tenants' named secrets, for operators."""

from collections.abc import Iterator
from urllib.parse import quote

from horus.client import shapes
from horus.client.routes import PAGE_SIZE, Routes


class Secrets(Routes):
    def list(self, tenant: str, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Secret]:
        """Their names. A value is never read back."""
        return self._api.items(shapes.Secret, _path(tenant), "secrets", page_size)

    def set(self, tenant: str, name: str, value: str) -> shapes.Secret:
        """Create the secret, or replace its value."""
        return self._api.call(shapes.Secret, "PUT", f"{_path(tenant)}/{_segment(name)}", {"value": value})

    def delete(self, tenant: str, name: str) -> None:
        self._api.delete(f"{_path(tenant)}/{_segment(name)}")


def _path(tenant: str) -> str:
    return f"/tenants/{_segment(tenant)}/secrets"


def _segment(name: str) -> str:
    # The server would read it as the whole collection, or as another name.
    if not name or name.endswith("/"):
        raise ValueError("A name in a path can neither be empty nor end with a slash.")
    return quote(name, safe="").replace(".", "%2E")
