"""The child process that runs handlers and tools for a worker, with Horus's own Django set up."""

import dataclasses
import inspect
import itertools
import json
import sys
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import Any

import django
from asgiref.sync import async_to_sync
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connections

from horus.core.text import MAX_STORED_CHARACTERS, cut, excerpt, spellings
from horus.sdk import declarations, errors
from horus.sdk.channel import Channel, Send, forks_end_here
from horus.sdk.context import NOTHING, Context, encode_state
from horus.sdk.damage import leaves_a_task, leaves_a_thread, threads_at_work
from horus.sdk.protocol import Message
from tasks_app.targets.handler import catalog

MAX_LOG_LINES = 1000
MAX_RESULT_CHARACTERS = 512 * 1024


class ResultEncoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        if dataclasses.is_dataclass(o) and not isinstance(o, type):
            return dataclasses.asdict(o)
        if hasattr(o, "model_dump"):
            return o.model_dump(mode="json")
        return o.decode(errors="replace") if isinstance(o, bytes) else super().default(o)


def serve(channel: Channel) -> None:
    with forks_end_here():
        django.setup()
        catalog.load_modules()
    channel.serve(partial(_perform, channel))


def _perform(channel: Channel, request: Message, send: Send) -> Message:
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
    # Django does not connect again from inside an atomic block.
    if any(connection.in_atomic_block for connection in connections.all(initialized_only=True)):
        answer["damage"] = "a transaction was left open"
    connections.close_all()
    return answer


def _limited_log(send: Send) -> Callable[[str], None]:
    lines = itertools.count(1)

    def limited(message: str) -> None:
        if (number := next(lines)) <= MAX_LOG_LINES:
            send({"log": cut(message, 2 * MAX_STORED_CHARACTERS)})
        elif number == MAX_LOG_LINES + 1:
            send({"log": f"[cut: more than {MAX_LOG_LINES:,} lines]"})

    return limited


def _call(request: Message, context: Context, secrets: Collection[str]) -> Message:
    try:
        with forks_end_here():
            if "tool" in request:
                output = _call_tool(catalog.tools()[request["tool"]], context, request["payload"])
            else:
                output = catalog.handlers()[request["handler"]].function(context, request["payload"])
        if inspect.isawaitable(output):
            # Unlike asyncio.run, this brings the ORM's work to this thread, whose connection gets closed.
            output = async_to_sync(_awaited)(output)
    except BaseException as error:
        return errors.answer_for(error, secrets)
    if output is NOTHING:
        return {"output": None, "nothing": True}
    try:
        return {"output": excerpt(json.loads(json.dumps(output, cls=ResultEncoder)), MAX_RESULT_CHARACTERS)}
    except (TypeError, ValueError, RecursionError) as error:
        return {"error": f"The handler's result is not JSON: {errors.describe(error, secrets)}"}


def _call_tool(function: Callable[..., Any], context: Context, arguments: dict[str, Any]) -> Any:
    from pydantic import validate_call

    return validate_call(function)(*([context] if declarations.takes_context(function) else []), **arguments)


async def _awaited(result: Awaitable[Any]) -> Any:
    # This is another thread, and the only one that a fork made here has.
    with forks_end_here():
        return await result


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    serve(Channel(int(sys.argv[1])))
