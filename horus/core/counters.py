"""Counters that every process adds to. They restart if Redis is emptied, which Prometheus allows for."""

import json
from collections.abc import Mapping
from functools import partial

from django.db import transaction

from horus.core import redis

_KEY = "horus:counters"

# A counter's name, then the values of its labels.
Series = tuple[str, ...]


def add(amounts: Mapping[Series, float]) -> None:
    """Count these once the transaction commits."""
    if amounts:
        transaction.on_commit(partial(_add, amounts))


def _add(amounts: Mapping[Series, float]) -> None:
    with redis.if_available() as client:
        if client is not None:
            pipeline = client.pipeline(transaction=False)
            for series, amount in amounts.items():
                pipeline.hincrbyfloat(_KEY, json.dumps(series), amount)
            pipeline.execute()


def read() -> dict[Series, float] | None:
    """None while Redis is away."""
    with redis.if_available() as client:
        if client is not None:
            stored: Mapping[bytes | str, bytes | str] = client.hgetall(_KEY)
            return {tuple(json.loads(series)): float(amount) for series, amount in stored.items()}
    return None
