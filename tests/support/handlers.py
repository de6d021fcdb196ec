"""Handlers for the tests to schedule."""

import horus


@horus.task("echo", accounts=["shop", "owner"])
def echo(ctx, payload):
    ctx.log("echoing")
    return payload


@horus.task("wait-for-file")
def wait_for_file(ctx, path):
    """Says that it has begun, then works until the test makes the file."""
    from pathlib import Path

    from tests.support.waiting import wait_for

    Path(f"{path}.waiting").touch()
    wait_for(Path(path).exists, timeout=120)


@horus.task("python")
def python(ctx, source):
    """Runs the test's own `handle(ctx)`, which lets a test keep its handler beside its assertions."""
    names = {}
    exec(source, names)
    return names["handle"](ctx)
