"""The soak's handler and tools. They report to the receiver as a callback would."""

import json
import os
import urllib.request

import horus
from tests.soak.plans import REPEATABLE, SHOP_VARIABLE, TOOLS


@horus.task("call-home")
def call_home(ctx, url):
    body = {
        "name": ctx.schedule,
        "slot": ctx.slot and int(ctx.slot.timestamp()),
        "task_id": ctx.task_id,
        "attempt": ctx.attempt,
        "input": ctx.input,
    }
    ctx.log("calling")
    _post(url, body, {"webhook-id": ctx.task_id})


def _declare(tool, repeatable):
    @horus.tool(tool, repeatable=repeatable)
    def act(ctx: horus.Context, customer: str, order: int) -> str:
        body = {"tool": tool, "arguments": {"customer": customer, "order": order}, "call_id": ctx.call_id}
        return _post(os.environ[SHOP_VARIABLE], body, {})


def _post(url, body, headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return reply.read().decode()


for tool in TOOLS:
    _declare(tool, tool in REPEATABLE)
