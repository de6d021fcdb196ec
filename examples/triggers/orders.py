from typing import Any

import horus


@horus.task("total-order")
def total_order(ctx: horus.Context, payload: Any) -> dict[str, Any]:
    """The webhook's body is the input. What this returns goes on to the schedule that comes after it."""
    order = ctx.input
    return {"customer": order["customer"], "total": sum(line["price"] for line in order["lines"])}
