"""Calls a handler, a gate or a tool, and makes the answer to the worker."""

import asyncio
import inspect
import itertools
import json
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

from horus.sdk import declarations, django_project, errors, results
from horus.sdk.channel import Channel, Send, forks_end_here
from horus.sdk.context import NOTHING, Context, encode_state
from horus.sdk.damage import leaves_a_task, leaves_a_thread, threads_at_work
from horus.sdk.protocol import Message
from horus.sdk.text import MAX_STORED_CHARACTERS, cut, spellings

MAX_LOG_LINES = 1000


def import_ahead() -> None:
    """What each child of a fork server would otherwise import at its first call."""
    if declarations.TOOLS:
        # A tool's call reports a pydantic that is missing.
        with suppress(ImportError):
            from pydantic import validate_call

            validate_call(lambda: None)


def perform(channel: Channel, keeps_connections: bool, request: Message, send: Send) -> Message:
    secrets: dict[str, str] = {}
    to_mask: set[str] = set()

    def secret(name: str) -> str:
        if name not in secrets:
            secrets[name] = channel.secret(request, name)
            to_mask.update(spellings(secrets[name]))
        return secrets[name]

    context = Context.from_json(
        request["context"], _limited_log(send), on_usage=lambda used: send({"usage": used}), on_secret=secret
    )
    is_metered, state = bool(context.model), json.dumps(context.state)
    threads = threads_at_work() if is_metered else set()
    answer = _call(request, context, to_mask)
    if "output" in answer:
        try:
            if (new_state := encode_state(context.state)) != state:
                answer["state"] = new_state
        except ValueError as error:
            answer = {"error": str(error)}
    # Its calls would be charged to the next run.
    if is_metered and (leaves_a_thread(threads) or leaves_a_task()):
        answer["damage"] = "a metered run left a thread or a task at work"
    if damage := _tidy_connections(keeps_connections):
        answer["damage"] = damage
    return answer


def resolved(output: Any) -> Any:
    """The result of a function that may be async."""
    if not inspect.isawaitable(output):
        return output
    if not django_project.is_in_use():
        return asyncio.run(_awaited(output))
    from asgiref.sync import async_to_sync

    # Unlike asyncio.run, this brings the ORM's work to this thread, whose connections are looked after.
    return async_to_sync(_awaited)(output)


def _tidy_connections(keeps_connections: bool) -> str | None:
    """Returns the damage, if any. The run's work is done, so this must not cost it its result."""
    try:
        # Django does not connect again from inside an atomic block.
        if django_project.is_in_transaction():
            return "a transaction was left open"
        if keeps_connections:
            django_project.check_connections()
        else:
            django_project.close_connections()
    except Exception as error:
        return f"its connections could not be closed ({type(error).__name__})"
    return None


def _limited_log(send: Send) -> Callable[[str], None]:
    lines = itertools.count(1)

    def limited(message: str) -> None:
        if (number := next(lines)) <= MAX_LOG_LINES:
            send({"log": cut(message, 2 * MAX_STORED_CHARACTERS)})
        elif number == MAX_LOG_LINES + 1:
            send({"log": f"[cut: more than {MAX_LOG_LINES:,} lines]"})

    return limited


def _call(request: Message, context: Context, secrets: Collection[str]) -> Message:
    is_tool = "tool" in request
    name = request["tool" if is_tool else "handler"]
    if name not in (declarations.TOOLS if is_tool else declarations.HANDLERS):
        return {"error": f"The modules no longer declare {name}. Restart the worker after changing them."}
    try:
        django_project.check_connections()
        with forks_end_here():
            if is_tool:
                output = _call_tool(declarations.TOOLS[name], context, request["payload"])
            else:
                output = declarations.HANDLERS[name].function(context, request["payload"])
        output = resolved(output)
    except BaseException as error:
        return errors.answer_for(error, secrets)
    if output is NOTHING:
        return {"output": None, "nothing": True}
    try:
        return {"output": results.encoded(output)}
    except (TypeError, ValueError, RecursionError) as error:
        return {"error": f"The handler's result is not JSON: {errors.describe(error, secrets)}"}


def _call_tool(function: Callable[..., Any], context: Context, arguments: dict[str, Any]) -> Any:
    from pydantic import validate_call

    return validate_call(function)(*([context] if declarations.takes_context(function) else []), **arguments)


async def _awaited(result: Awaitable[Any]) -> Any:
    # This may be another thread, and then is the only one that a fork made here has.
    with forks_end_here():
        return await result
