"""What a worker and a handler's process say to each other: lines of JSON, over a socket.

    process  {"protocol": 3}                       once, when it is ready
    worker   {"run", "call", "handler" or "tool", "payload", "context", "seconds"}
    process  {"run", "call", "log" or "usage"}     any number of times
    process  {"run", "call", "secret"}             any number of times, each answered in turn by
    worker   {"run", "call", "secret", "value" or "missing" or "unreadable"}
    process  {"run", "call", "output" or "error"}  once, with any of "nothing", "state", "damage"

`run` is the run's id. `call` numbers the process's requests, since one agent run makes several.
`state` is the text of a `ctx.state` that has changed. `damage` says why the process must not be used again.
An error has `traceback` and `exceptions` (see `errors.Raised`) if the function raised, and `crashed` if the
handler's command was killed. Anything else ends the process.
"""

import json
from typing import Any

VERSION = 3
MAX_LINE_BYTES = 8 * 1024 * 1024

Message = dict[str, Any]


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def decode(line: bytes) -> Message:
    if not isinstance(message := json.loads(line), dict):
        raise ValueError("A message is a JSON object.")
    return message


def address(message: Message) -> Message:
    """The fields that tie a message to its request."""
    return {"run": message.get("run"), "call": message.get("call")}
