"""A metered handler that times the same calls through the meter, and straight to the model."""

import statistics
import time
from typing import Any

from openai import OpenAI

import horus

ROUNDS = 5


@horus.task("timed-calls")
def timed_calls(ctx: horus.Context, payload: dict[str, Any]) -> dict[str, float]:
    clients = {"direct": OpenAI(base_url=payload["url"], api_key="none"), "metered": OpenAI()}
    calls: dict[str, list[float]] = {way: [] for way in clients}
    chunks: dict[str, list[list[float]]] = {way: [] for way in clients}
    for _ in range(ROUNDS):
        for way, client in clients.items():
            # One after another, so that each call meets whatever the last has left the worker to do.
            calls[way] += [_call(client) for _ in range(payload["calls"] // ROUNDS)]
            chunks[way] += [_stream(client) for _ in range(2)]
    direct, metered = (
        [statistics.median(times) for times in zip(*chunks[way], strict=True)] for way in clients
    )
    return {
        "added_s": statistics.median(calls["metered"]) - statistics.median(calls["direct"]),
        "chunk_added_s": max(late - early for early, late in zip(direct, metered, strict=True)),
    }


def _create(client: OpenAI, **options: Any) -> Any:
    return client.chat.completions.create(
        model="slow", messages=[{"role": "user", "content": "word " * 800}], **options
    )


def _call(client: OpenAI) -> float:
    began = time.perf_counter()
    _create(client)
    return time.perf_counter() - began


def _stream(client: OpenAI) -> list[float]:
    """When each chunk came, after the first."""
    arrivals = [time.perf_counter() for _ in _create(client, stream=True)]
    return [arrival - arrivals[0] for arrival in arrivals]
