"""An operator's subscription to every event, whose receiver keeps its own log, and often fails or hangs."""

import asyncio
import json
import random
from collections import defaultdict

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from tests.soak.evidence import Event

# Seconds for which a reply is held, and how often. Horus gives up on the longest.
HOLDS = {0: 85, 1: 10, 5: 4, 30: 1}
FAILURE_RATE = 0.05


class Subscriber:
    def __init__(self, receiver, workload, seed):
        self.is_kind = False
        # By the name of their schedule or one-off.
        self.events = defaultdict(list)
        self._random = random.Random(seed)
        receiver.script("/events", self._receive)
        created = workload.call("POST", "/subscriptions", {"url": receiver.url("/events")})
        self._webhook = Webhook(created["secret"])

    async def _receive(self, request):
        body = await request.read()
        event = Event(request.headers["webhook-id"], json.loads(body))
        try:
            self._webhook.verify(body, dict(request.headers))
        except WebhookVerificationError:
            event.is_signed = False
        self.events[event.body["data"]["name"]].append(event)
        if not self.is_kind:
            await asyncio.sleep(self._random.choices(list(HOLDS), list(HOLDS.values()))[0])
        event.accepted = self.is_kind or self._random.random() > FAILURE_RATE
        return web.Response(status=200 if event.accepted else 503)
