"""The far side of every run: a receiver and a model that keep their own log, and are often slow."""

import asyncio
import random
import re
import time
from collections import defaultdict

from aiohttp import web

from tests.soak.evidence import Delivery
from tests.support.servers.model_server import Say

# Seconds for which a reply is held, and how often. The longest outlasts a lease.
HOLDS = {0: 70, 0.3: 20, 2: 7, 7: 2, 50: 1}
FAILURE_RATE = 0.03
MODEL = "soak"


class Witness:
    def __init__(self, receiver, model_server, seed):
        self.url, self.model_url = receiver.url(), model_server.openai_url
        self.alerts_url = receiver.url("/alerts")
        self.is_kind = False
        self._random = random.Random(seed)
        self._log = defaultdict(list)
        self._calls = []
        receiver.script("/hook", self._receive)
        model_server.script(MODEL, self._answer)

    def log(self):
        """The deliveries, by the name of their schedule or one-off."""
        for request, delivery in self._calls:
            if request.abandoned:
                delivery.accepted, delivery.ended = False, delivery.arrived
        return self._log

    def _hold(self):
        return 0 if self.is_kind else self._random.choices(list(HOLDS), list(HOLDS.values()))[0]

    async def _receive(self, request):
        body = await request.json()
        delivery = Delivery(
            time.time(),
            webhook_id=request.headers["webhook-id"],
            task=body["task_id"],
            slot=body["slot"],
            attempt=body["attempt"],
        )
        self._log[body["name"]].append(delivery)
        try:
            await asyncio.sleep(self._hold())
            delivery.accepted = self.is_kind or self._random.random() > FAILURE_RATE
            return web.Response(status=200 if delivery.accepted else 500)
        finally:
            delivery.ended = time.time()

    def _answer(self, request):
        hold = min(self._hold(), 7)
        delivery = Delivery(request.time, request.time + hold, accepted=True)
        self._log[re.search(r"You work for (\w+)", request.text)[1]].append(delivery)
        self._calls.append((request, delivery))
        return Say(delay=hold)
