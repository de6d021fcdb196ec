"""Calls a handler from a test, in the test's own process. It needs no server, database or settings."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any
from uuid import uuid4

from horus.sdk import calls, results
from horus.sdk.context import NOTHING, Context, encode_state
from horus.sdk.declarations import HANDLERS


@dataclass(frozen=True)
class Result:
    # As the run would store it, or `horus.NOTHING`.
    output: Any
    logs: list[str]
    # What the next run would find in `ctx.state`.
    state: dict[str, Any]
    # The arguments of each `ctx.record_usage`.
    usage: list[dict[str, Any]]


def run(
    handler: str | Callable[..., Any],
    payload: Any = None,
    *,
    slot: datetime | None = None,
    input: Any = None,
    state: dict[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
) -> Result:
    """Call a handler, given as its function or its name. Whatever would fail its run is raised."""
    if slot is not None and not (isinstance(slot, datetime) and slot.tzinfo):
        raise ValueError(f"slot must be a datetime with a time zone, and is {slot!r}.")
    logs: list[str] = []
    usage: list[dict[str, Any]] = []
    context = Context(
        task_id=str(uuid4()),
        run_id=str(uuid4()),
        attempt=1,
        slot=slot and slot.astimezone(timezone.utc),
        trigger="cron" if slot else "manual",
        schedule="test",
        owner="test",
        input=_as_sent("input", input),
        state=json.loads(encode_state({} if state is None else state)),
        on_log=logs.append,
        on_usage=usage.append,
        on_secret=lambda name: _secret(secrets or {}, name),
    )
    output = calls.resolved(_function(handler)(context, _as_sent("payload", payload)))
    stored = output if output is NOTHING else results.encoded(output)
    return Result(stored, logs, json.loads(encode_state(context.state)), usage)


def _function(handler: str | Callable[..., Any]) -> Callable[..., Any]:
    if not isinstance(handler, str):
        return handler
    if handler not in HANDLERS:
        raise LookupError(f"No handler is named {handler}. Import the module that declares it.")
    return HANDLERS[handler].function


def _as_sent(name: str, value: Any) -> Any:
    """A real run gets a copy that has been through JSON, so a test must not get away with more."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The {name} is not JSON: {error}.") from None


def _secret(secrets: Mapping[str, str], name: str) -> str:
    if name not in secrets:
        raise LookupError(f"There is no secret named {name}. Give it to `run` in `secrets`.")
    return secrets[name]
