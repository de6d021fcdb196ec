"""Handlers for the tests to schedule."""

import horus


@horus.task("echo", accounts=["shop", "owner"])
def echo(ctx, payload):
    ctx.log("echoing")
    return payload
