"""The job that every peer runs: one POST on a pooled connection, unsigned and unrecorded."""

import urllib3

THREADS = 10

_pool = urllib3.PoolManager(maxsize=THREADS, retries=False, timeout=60)


def post(url: str, name: str, slot: int) -> None:
    _pool.request("POST", url, json={"name": name, "slot": slot})
