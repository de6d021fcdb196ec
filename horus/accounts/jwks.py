"""An issuer's signing keys, cached so that neither junk tokens nor an outage cause a flood of requests."""

import math
import threading
from time import monotonic

from jwt import PyJWK, PyJWKClient

from horus.accounts.identity import Unverifiable

LIFE_SECONDS = 300
PAUSE_SECONDS = 5
TIMEOUT_SECONDS = 5


class JwksUnavailable(Exception):
    pass


class KeySet:
    def __init__(self, url: str) -> None:
        # The client's own cache asks again on every call for as long as the issuer is down.
        self._client = PyJWKClient(url, cache_jwk_set=False, timeout=TIMEOUT_SECONDS)
        self._lock = threading.Lock()
        self._keys: list[PyJWK] = []
        self._fresh_until = self._paused_until = -math.inf
        self._is_down = False

    def find(self, key_id: str | None) -> PyJWK | None:
        """The key, or None if the issuer has just said that it has none by this id."""
        if key := self._cached(key_id):
            return key
        with self._lock:
            if key := self._cached(key_id):
                return key
            if monotonic() < self._paused_until:
                raise JwksUnavailable if self._is_down else Unverifiable
            try:
                self._fetch()
            finally:
                if not (key := self._cached(key_id)):
                    self._paused_until = monotonic() + PAUSE_SECONDS
            return key

    def _cached(self, key_id: str | None) -> PyJWK | None:
        keys = self._keys if monotonic() < self._fresh_until else []
        # A token may leave its key unnamed where there is only one.
        return next((key for key in keys if key.key_id == key_id or (not key_id and len(keys) == 1)), None)

    def _fetch(self) -> None:
        try:
            published = self._client.get_jwk_set().keys
        except Exception as error:
            self._is_down = True
            raise JwksUnavailable from error
        self._keys = [key for key in published if key.public_key_use in ("sig", None)]
        self._fresh_until, self._is_down = monotonic() + LIFE_SECONDS, False
