"""Tenants' named secrets, for operators."""

from collections.abc import Iterator

from horus.client import shapes
from horus.client.connection import name_segment
from horus.client.routes import PAGE_SIZE, Routes


class Secrets(Routes):
    def list(self, tenant: str, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Secret]:
        """Their names. A value is never read back."""
        return self._api.items(shapes.Secret, _path(tenant), "secrets", page_size)

    def set(self, tenant: str, name: str, value: str) -> shapes.Secret:
        """Create the secret, or replace its value."""
        return self._api.call(shapes.Secret, "PUT", f"{_path(tenant)}/{name_segment(name)}", {"value": value})

    def delete(self, tenant: str, name: str) -> None:
        self._api.delete(f"{_path(tenant)}/{name_segment(name)}")


def _path(tenant: str) -> str:
    return f"/tenants/{name_segment(tenant)}/secrets"
