"""The route that tells whether an account or a tenant has been erased."""

from horus.client import shapes
from horus.client.connection import Id, segment
from horus.client.routes import WAIT_SECONDS, Routes
from horus.client.waiting import wait


class Erasures(Routes):
    """For operators. `accounts.delete` and `tenants.delete` begin one."""

    def get(self, id: Id) -> shapes.Erasure:
        return self._api.call(shapes.Erasure, "GET", f"/erasures/{segment(id)}")

    def wait(self, id: Id, *, timeout: float | None = WAIT_SECONDS) -> shapes.Erasure:
        """Until everything has been removed."""
        return wait(lambda: self.get(id), f"erasure {id}", timeout)
