"""Webhooks: how many are taken in, how soon one runs, what a batch saves, and what a flood costs the API."""

import asyncio
import hmac
import json
import statistics
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice, takewhile
from threading import Event
from uuid import uuid4

import aiohttp

from benchmarks.lab import Lab
from benchmarks.systems import horus
from benchmarks.workloads.herds import Repeats
from tests.support.waiting import wait_for

HOOKS = 2000
SCHEDULES = 20
SENDERS = 16
FLOODERS = 100
LONE_HOOKS = 30
BATCH = 100
SECRET = "benchmark"
BODY = json.dumps({"action": "opened", "body": "x" * 2000}).encode()

_IDLE = f"{horus.NOTHING_ACTIVE} AND NOT EXISTS (SELECT 1 FROM schedules_inboxitem)"


def received(lab: Lab) -> Repeats:
    with horus.installed(lab) as system:
        system.start("web", "beat", "worker")
        system.deployment.key = system.originals.operator_key
        urls = [_hook(system, f"hook-{number}") for number in range(SCHEDULES)]
        batched = _hook(system, "batched", batch_secs=10)
        _send(urls)
        while True:
            yield (
                _burst(system, urls)
                | _lone(system, urls[0])
                | _batch(system, batched)
                | _flood(system, urls[0])
            )


def _hook(system: horus.Horus, name: str, **fields: int) -> str:
    hook = {
        "name": name,
        "webhook": "github",
        "webhook_secret": SECRET,
        "handler_url": system.lab.receiver.url,
    }
    return str(system.deployment.api("POST", "/schedules", hook | fields)["webhook_url"])


def _burst(system: horus.Horus, urls: list[str]) -> dict[str, float]:
    """Each hook is a run of its own, and the runs go on meanwhile."""
    size = system.lab.scaled(HOOKS)
    _arrivals(system)
    began = time.perf_counter()
    statuses = _send(islice(cycle(urls), size))
    took = time.perf_counter() - began
    return {"each_s": took / size, "faults": size - statuses[202] + abs(len(_arrivals(system)) - size)}


def _lone(system: horus.Horus, url: str) -> dict[str, float]:
    waits = []
    for _ in range(system.lab.scaled(LONE_HOOKS)):
        began = time.time()
        _send([url])
        # Asking sooner would take a core from what is measured.
        time.sleep(0.3)
        waits.append(_arrivals(system)[0] - began)
    return {"lone_s": statistics.median(waits)}


def _batch(system: horus.Horus, url: str) -> dict[str, float]:
    _send([url] * BATCH)
    return {"batch_runs": len(_arrivals(system))}


def _flood(system: horus.Horus, url: str) -> dict[str, float]:
    def time_api() -> float:
        key = {"Authorization": f"Bearer {system.deployment.key}"}
        return statistics.mean(system.time_page("/api/schedules?limit=1", **key) for _ in range(100))

    quiet, over = time_api(), Event()
    endless: Iterator[str] = (url for _ in takewhile(lambda _: not over.is_set(), count()))
    with ThreadPoolExecutor(1) as thread:
        flood = thread.submit(_send, endless, FLOODERS, "a guess")
        flooded = time_api()
        over.set()
    stored = sum(flood.result().values()) - flood.result()[401] + len(_arrivals(system))
    return {"times_quiet": flooded / quiet, "forged": stored}


def _arrivals(system: horus.Horus) -> list[float]:
    """When each callback came since the last call. These have no slot, which the receiver files under 0."""
    wait_for(lambda: system.ask(_IDLE), 300, "inputs or runs are left")
    return [moment for moments in system.lab.receiver.take(0).values() for moment in moments]


def _send(urls: Iterable[str], senders: int = SENDERS, secret: str = SECRET) -> Counter[int]:
    statuses, left = Counter[int](), iter(urls)
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), BODY, "sha256").hex()}

    async def keep_sending(session: aiohttp.ClientSession) -> None:
        for url in left:
            headers = signed | {"Content-Type": "application/json", "X-GitHub-Delivery": str(uuid4())}
            async with session.post(url, data=BODY, headers=headers) as answer:
                await answer.read()
                statuses[answer.status] += 1

    async def send_all() -> None:
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(keep_sending(session) for _ in range(senders)))

    asyncio.run(send_all())
    return statuses
