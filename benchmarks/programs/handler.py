"""The peers' job as a Python handler."""

from typing import Any

import horus
from benchmarks.programs.callback import post


@horus.task("post", accounts=["shop"])
def handle(ctx: horus.Context, payload: dict[str, Any]) -> None:
    assert ctx.schedule
    assert ctx.slot
    post(payload["url"], ctx.schedule, int(ctx.slot.timestamp()))
