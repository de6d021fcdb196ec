"""The start of a handler's process: it greets its worker, loads the modules, and takes up its purpose."""

import os
import signal
import socket
import sys
from contextlib import suppress
from functools import partial
from typing import NoReturn

from horus.sdk import calls, django_project, fork_server, loading, manifest, protocol
from horus.sdk.channel import ALARM_MARGIN_SECONDS, Channel, forks_end_here
from horus.sdk.protocol import Message


def main(descriptor: int) -> NoReturn:
    os.set_inheritable(descriptor, False)
    try:
        _work_for(socket.socket(fileno=descriptor))
    except (EOFError, ConnectionError):
        # The worker is gone. Each child of a fork server sees that on its own socket.
        os.killpg(0, signal.SIGKILL)
        raise


def _work_for(worker: socket.socket) -> NoReturn:
    worker.sendall(protocol.encode({"protocol": protocol.VERSION}))
    with worker.makefile("rb") as lines:
        if not (line := lines.readline()):
            raise EOFError
    start = protocol.decode(line)
    files_before = fork_server.open_files()
    try:
        _load(start)
    except loading.Failure as failure:
        _leave(worker, {"failure": str(failure)})
    if start["purpose"] == "describe":
        _leave(worker, {"manifest": manifest.describe(), "tools": manifest.describe_tools()})
    if start["purpose"] == "fork":
        calls.import_ahead()
        if reason := fork_server.why_unforkable(files_before):
            _leave(worker, {"unforkable": reason})
        fork_server.serve(worker)
    channel = Channel(worker.detach())
    channel.serve(partial(calls.perform, channel, start["keeps_connections"]))


def _load(start: Message) -> None:
    # Nothing listens yet for the worker's end, since a process with threads must not be forked.
    signal.alarm(start["seconds"] + ALARM_MARGIN_SECONDS)
    sys.path[:] = dict.fromkeys([*start["path"], *sys.path])
    with forks_end_here():
        if start["settings"]:
            loading.set_up_django(start["settings"])
        loading.import_modules(start["modules"])
    django_project.close_connections()
    signal.alarm(0)


def _leave(worker: socket.socket, last_words: Message) -> NoReturn:
    with suppress(OSError):
        worker.sendall(protocol.encode(last_words))
    # An ordinary exit would wait for the threads that the modules have started.
    os._exit(0)
