"""What a worker and a handler's process say to each other: lines of JSON, over a socket.

A process starts with three lines. The first is the same in every version, so that the two can tell
whether they understand each other.

    process  {"protocol": 4}
    worker   {"purpose", "path", "modules", "settings", "keeps_connections", "seconds"}
    process  {"failure"}, which names what did not load, or what its purpose asks for:

    describe   {"manifest"}, and it exits. See `manifest.py`.
    fork       {"unforkable"} with the reason, and it exits; or {"ready"}, and it is a fork server.
    serve      {"ready"}, and it takes calls.

A fork server is sent one byte and a socket for each child that it is to make. It answers {"forked": pid},
and later {"exited": pid, "code"}. The child says {"ready"} on its own socket, and takes calls:

    worker   {"run", "call", "handler" or "tool", "payload", "context", "seconds"}
    process  {"run", "call", "log" or "usage"}     any number of times
    process  {"run", "call", "secret"}             any number of times, each answered in turn by
    worker   {"run", "call", "secret", "value" or "missing" or "unreadable"}
    process  {"run", "call", "output" or "error"}  once, with any of "nothing", "state", "damage"

`run` is the run's id. `call` numbers the process's requests, since one agent run makes several.
`state` is the text of a `ctx.state` that has changed. `damage` says why the process must not be used again.
An error has `traceback` and `exceptions` (see `errors.Raised`) if the function raised, and `crashed` if the
handler's command was killed. Anything else ends the process.

A worker and a project's SDK are upgraded apart. Either side ignores fields that it does not know, in the
context too, so adding one needs no new VERSION. Any other change does.
"""

import json
from typing import Any

VERSION = 4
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
