"""The soak's handler. It reports to the receiver as a callback would."""

import json
import urllib.request

import horus


@horus.task("call-home")
def call_home(ctx, url):
    body = {
        "name": ctx.schedule,
        "slot": ctx.slot and int(ctx.slot.timestamp()),
        "task_id": ctx.task_id,
        "attempt": ctx.attempt,
    }
    request = urllib.request.Request(url, json.dumps(body).encode(), {"webhook-id": ctx.task_id})
    ctx.log("calling")
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
