"""Handlers and tools for the tests to use."""

import json
import os
from datetime import date
from pathlib import Path
from urllib.request import Request, urlopen

import horus


@horus.task("echo", accounts=["shop", "owner"])
def echo(ctx, payload):
    ctx.log("echoing")
    return payload


@horus.task("wait-for-file")
def wait_for_file(ctx, path):
    """Says that it has begun, then works until the test makes the file."""
    from tests.support.waiting import wait_for

    Path(f"{path}.waiting").touch()
    wait_for(Path(path).exists, timeout=120)


@horus.task("python")
def python(ctx, source):
    """Runs the test's own `handle(ctx)`, which lets a test keep its handler beside its assertions."""
    names = {}
    exec(source, names)
    return names["handle"](ctx)


@horus.task("read-gate")
def read_gate(ctx, payload):
    """A gate. Its schedule is named after the file that holds its result."""
    return json.loads(Path(ctx.schedule).read_text())


@horus.task("describe-run")
def describe_run(ctx, payload):
    return {"trial": ctx.trial, "first": ctx.last_success_at is None}


@horus.tool
def append_line(ctx: horus.Context, path: str, day: date) -> dict:
    """Add a line to a file.

    Args:
        path: Where the file is.
        day: What to write.
    """
    ctx.log("appending")
    with Path(path).open("a") as file:
        file.write(f"{ctx.owner} {day:%A}\n")
    return {"written": day}


@horus.tool("divide", repeatable=True)
async def quotient(a: int, b: int) -> float:
    return a / b


@horus.tool
def spin(path: str) -> None:
    Path(path).write_text(str(os.getpid()))
    while True:
        pass


@horus.tool
def pay(ctx: horus.Context, url: str) -> str:
    """Has its effect at the URL, and lasts until that answers."""
    with urlopen(Request(url, method="POST", headers={"Idempotency-Key": ctx.call_id})) as reply:
        return reply.read().decode() or "Paid."


@horus.tool(repeatable=True)
def pay_with_key(ctx: horus.Context, url: str) -> str:
    return pay(ctx, url)


@horus.task("lend-model")
def lend_model(ctx, path):
    """Lets the test make a metered run's calls."""
    Path(f"{path}.new").write_text(json.dumps(vars(ctx.model)))
    Path(f"{path}.new").rename(f"{path}.model")
    wait_for_file(ctx, path)


@horus.task("count-runs")
def count_runs(ctx, payload):
    """A gate too."""
    ctx.state["runs"] = ctx.state.get("runs", 0) + 1
    return ctx.state["runs"]


@horus.tool
def read_state(ctx: horus.Context) -> dict:
    return ctx.state


@horus.task("ask-model", accounts=["shop"])
def ask_model(ctx, payload):
    from tests.support.programs.with_openai import client

    client.chat.completions.create(
        model="tiny", messages=[{"role": "user", "content": ctx.run_id}], max_tokens=200
    )
    return os.getpid()


@horus.tool
def repeat_secret(ctx: horus.Context, name: str) -> str:
    """Gives it away, as a careless tool would. Backwards, it is not masked."""
    return f"{ctx.secret(name)} {ctx.secret(name)[::-1]}"


@horus.task("repeat-secret")
def repeat_secret_as_gate(ctx, payload):
    return repeat_secret(ctx, "for_gate")


@horus.task("judge-input")
def judge_input(ctx, payload):
    """A gate."""
    ctx.state.setdefault("seen", []).append(ctx.input)
    if ctx.input == "raise":
        raise ValueError("It was asked to.")
    return ctx.input
