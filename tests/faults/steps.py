"""Steps that the fault tests share."""

import asyncio
import threading
import time
from collections import Counter

from aiohttp import web

from tests.support.ledger import count
from tests.support.waiting import wait_for


def one_off(horus, url, **fields):
    return horus.api("POST", "/tasks", {"handler_url": url, **fields})["task_id"]


def statuses(horus, task):
    return [run["status"] for run in reversed(horus.api("GET", f"/tasks/{task}")["runs"])]


def wait_until_completed(horus, tasks, timeout):
    wait_for(
        lambda: count(horus, "status = 'completed'", "tasks_app_task") >= len(tasks),
        timeout,
        lambda: horus.logs[-3000:],
    )


def wait_for_a_new_slot(receiver, timeout):
    """Until a slot that comes after this moment has been delivered."""
    since = time.time()
    wait_for(lambda: any((request.json["slot"] or 0) > since for request in receiver.requests[-50:]), timeout)


def deliveries(receiver):
    return Counter(request.headers["webhook-id"] for request in receiver.requests)


class Gate:
    """A reply that is held back until the test opens the gate."""

    def __init__(self):
        self._opened = threading.Event()
        self.open = self._opened.set

    async def __call__(self, request):
        while not self._opened.is_set():
            await asyncio.sleep(0.02)
        return web.Response()
