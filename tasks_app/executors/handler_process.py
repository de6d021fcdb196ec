"""The child process that runs handlers and tools for a worker, one at a time."""

import dataclasses
import inspect
import itertools
import json
import math
import os
import queue
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import django
from asgiref.sync import async_to_sync
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connections

from horus.core.text import MAX_STORED_CHARACTERS, cut, excerpt
from tasks_app import declarations

MAX_LOG_LINES = 1000
MAX_RESULT_CHARACTERS = 512 * 1024
# The worker enforces the time limit. The alarm is for a worker that is frozen and cannot.
ALARM_MARGIN_SECONDS = 5


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._sending = threading.Lock()
        self.requests: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        with self._sending:
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                self.requests.put(json.loads(line))
        finally:
            # The worker is gone, and its runs will be retried: this work must not go on beside them.
            os.killpg(0, signal.SIGKILL)


class ResultEncoder(DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        if dataclasses.is_dataclass(o) and not isinstance(o, type):
            return dataclasses.asdict(o)
        if hasattr(o, "model_dump"):
            return o.model_dump(mode="json")
        return o.decode(errors="replace") if isinstance(o, bytes) else super().default(o)


def serve(channel: Channel) -> None:
    django.setup()
    declarations.load_modules()
    channel.send(ready=True)
    while True:
        request = channel.requests.get()
        signal.alarm(math.ceil(request["seconds"]) + ALARM_MARGIN_SECONDS)
        answer = _call(request, channel)
        signal.alarm(0)
        connections.close_all()
        channel.send(**answer)


def _call(request: dict[str, Any], channel: Channel) -> dict[str, Any]:
    lines = itertools.count(1)
    returned = threading.Event()

    def log(message: str) -> None:
        number = next(lines)
        # A thread that outlives its handler must not write into the next run's trace.
        if number <= MAX_LOG_LINES + 1 and not returned.is_set():
            too_many = f"[cut: more than {MAX_LOG_LINES:,} lines]"
            channel.send(log=cut(message, 2 * MAX_STORED_CHARACTERS) if number <= MAX_LOG_LINES else too_many)

    context = declarations.Context.from_json(request["context"], log)
    try:
        if "tool" in request:
            output = _call_tool(declarations.tools()[request["tool"]], context, request["payload"])
        else:
            output = declarations.handlers()[request["handler"]].function(context, request["payload"])
        if inspect.isawaitable(output):
            # Unlike asyncio.run, this brings the ORM's work to this thread, whose connection gets closed.
            output = async_to_sync(_awaited)(output)
    except BaseException as error:
        return {"error": _describe(error), "traceback": traceback.format_exc()[-MAX_STORED_CHARACTERS:]}
    finally:
        returned.set()
    try:
        return {"output": excerpt(json.loads(json.dumps(output, cls=ResultEncoder)), MAX_RESULT_CHARACTERS)}
    except (TypeError, ValueError, RecursionError) as error:
        return {"error": f"The handler's result is not JSON: {_describe(error)}"}


def _call_tool(function: Callable[..., Any], context: declarations.Context, arguments: dict[str, Any]) -> Any:
    from pydantic import validate_call

    return validate_call(function)(*([context] if declarations.takes_context(function) else []), **arguments)


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def _describe(error: BaseException) -> str:
    return cut("".join(traceback.format_exception_only(error)).strip())


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    serve(Channel(int(sys.argv[1])))
