"""The floor: aiohttp with no scheduler and no storage. At SIGUSR1 it sends the herd that a file names."""

import asyncio
import json
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp

CONNECTIONS = 100


async def send(session: aiohttp.ClientSession, callbacks: Iterator[list[str]], slot: int) -> None:
    for name, url in callbacks:
        async with session.post(url, json={"name": name, "slot": slot}) as response:
            await response.read()


async def serve(orders: Path) -> None:
    ordered = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, ordered.set)
    print("Ready", flush=True)
    while await ordered.wait():
        ordered.clear()
        order = json.loads(orders.read_text())
        callbacks, slot = iter(order["callbacks"]), order["slot"]
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
            await asyncio.sleep(slot - time.time())
            await asyncio.gather(*(send(session, callbacks, slot) for _ in range(CONNECTIONS)))


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1])))
