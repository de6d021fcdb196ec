"""The far side of every run: a receiver, a model and a shop that keep their own logs, and are often slow."""

import asyncio
import math
import random
import re
import time
import uuid
from collections import Counter, defaultdict

from aiohttp import web

from tests.soak import plans
from tests.soak.evidence import Delivery, Effect, ToolCall
from tests.support.servers.model_server import Call, Fail, RateLimit, Say

# Seconds for which a reply is held, and how often. The longest outlasts a lease.
HOLDS = {0: 70, 0.3: 20, 2: 7, 7: 2, 50: 1}
FAILURE_RATE = 0.03
# Long enough that most faults find a tool at work.
TOOL_HOLDS = {0: 30, 1: 30, 3: 30, 8: 10}
MODEL_ERRORS = {429: RateLimit(), 500: Fail(500)}
# The slots of a backfill are older than this many seconds, and no others are.
BACKFILL_AGE = 86_400
MODEL = "soak"
KEY_VARIABLE = "SOAK_MODEL_KEY"


class Witness:
    def __init__(self, receiver, model_server, seed):
        self.url, self.model_url = receiver.url(), model_server.openai_url
        self.alerts_url = receiver.url("/alerts")
        self.shop_url = receiver.url("/shop")
        self.is_kind = False
        # By the name of their one-off.
        self.effects = defaultdict(list)
        self.model_statuses = Counter()
        self._random = random.Random(seed)
        self._log = defaultdict(list)
        self._calls = []
        receiver.script("/hook", self._receive)
        receiver.script("/shop", self._act)
        model_server.script(MODEL, self._answer)

    @property
    def callers(self):
        """The workers that have called the model."""
        return {delivery.worker for _, delivery in self._calls}

    def log(self):
        """The deliveries, by the name of their schedule or one-off."""
        for request, delivery in self._calls:
            if request.abandoned:
                delivery.accepted, delivery.ended = False, delivery.arrived
        return self._log

    def _hold(self, holds=HOLDS):
        return 0 if self.is_kind else self._random.choices(list(holds), list(holds.values()))[0]

    async def _receive(self, request):
        body = await request.json()
        is_backfill = (body["slot"] or math.inf) < time.time() - BACKFILL_AGE
        delivery = Delivery(
            time.time(),
            webhook_id=request.headers["webhook-id"],
            task=body["task_id"],
            slot=None if is_backfill else body["slot"],
            attempt=body["attempt"],
            input=body["slot"] if is_backfill else body.get("input"),
        )
        self._log[body["name"]].append(delivery)
        try:
            await asyncio.sleep(self._hold())
            delivery.accepted = self.is_kind or self._random.random() > FAILURE_RATE
            return web.Response(status=200 if delivery.accepted else 500)
        finally:
            delivery.ended = time.time()

    async def _act(self, request):
        """The effect comes first and the receipt later, so a caller that is lost meanwhile cannot know."""
        body = await request.json()
        call = ToolCall(body["tool"], body["arguments"])
        effect = Effect(call, body["call_id"], time.time(), f"Receipt {uuid.uuid4().hex}")
        self.effects[call.arguments["customer"]].append(effect)
        await asyncio.sleep(self._hold(TOOL_HOLDS))
        return web.Response(text=effect.receipt)

    def _answer(self, request):
        """What it says follows from the request alone, so a repeated request gets the same reply."""
        is_failing = not self.is_kind and self._random.random() < FAILURE_RATE
        status = self._random.choice(list(MODEL_ERRORS)) if is_failing else 200
        self.model_statuses[status] += 1
        if is_failing:
            return MODEL_ERRORS[status]
        name, hold = re.search(r"You work for (\w+)", request.text)[1], min(self._hold(), 7)
        step = sum(message["role"] == "assistant" for message in request.body["messages"])
        worker = request.headers["Authorization"].removeprefix("Bearer ")
        delivery = Delivery(request.time, request.time + hold, accepted=True, worker=worker, step=step)
        self._log[name].append(delivery)
        self._calls.append((request, delivery))
        if plans.ASK in request.tools and (left := plans.plan_for(name)[step:]):
            first, *others = left[0]
            return Call(*first, also=others, delay=hold)
        return Say(plans.LAST_WORDS, delay=hold)
