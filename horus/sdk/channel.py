"""The side of the protocol that a handler's process speaks. A fork of that process can only log."""

import math
import os
import queue
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NoReturn

from horus.sdk import protocol
from horus.sdk.damage import Baseline
from horus.sdk.protocol import Message

# The worker enforces the time limit. The alarm is for a worker that is frozen and cannot.
ALARM_MARGIN_SECONDS = 5
# Room for the longest line that a run keeps, in UTF-8.
_DATAGRAM_BYTES = 192 * 1024

Log = Callable[[str], None]


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._pid = os.getpid()
        self._sending = threading.Lock()
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._unanswered: Message | None = None
        # Datagrams stay whole, however many forks write at once and whenever one is killed.
        self._from_forks, self._to_parent = socket.socketpair(type=socket.SOCK_DGRAM)
        self._from_forks.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _DATAGRAM_BYTES)
        self._to_parent.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _DATAGRAM_BYTES)
        os.register_at_fork(after_in_child=self._disconnect)
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._listen_to_forks, daemon=True).start()

    def serve(self, perform: Callable[[Message, Log], Message]) -> NoReturn:
        """Answer each request with what `perform` returns."""
        baseline = Baseline()
        self._socket.sendall(protocol.encode({"protocol": protocol.VERSION}))
        while True:
            self._unanswered = request = self._requests.get()
            signal.alarm(math.ceil(request["seconds"]) + ALARM_MARGIN_SECONDS)
            with forks_end_here():
                answer = perform(request, partial(self._log, request))
            signal.alarm(0)
            if damage := baseline.damage():
                answer["damage"] = damage
            with self._sending:
                self._relay_forks_lines()
                self._unanswered = None
                self._socket.sendall(protocol.encode(answer | protocol.address(request)))

    def _log(self, request: Message, line: str) -> None:
        # Before the lock, which a fork may have copied while another thread held it.
        if os.getpid() != self._pid:
            try:
                self._to_parent.send(f"{request['call']} {line}".encode(errors="surrogatepass"))
            except OSError:
                # The parent is gone, or cannot take the line.
                print(line, flush=True)
            return
        with self._sending:
            self._relay_forks_lines()
            self._send_line(request["call"], line)

    def _send_line(self, call: int, line: str) -> None:
        # A thread or a fork may outlive its handler.
        if (request := self._unanswered) and request["call"] == call:
            self._socket.sendall(protocol.encode({"log": line} | protocol.address(request)))

    def _relay_forks_lines(self) -> None:
        """Called with the lock held, and before any other message, so that the lines keep their order."""
        with suppress(BlockingIOError):
            while True:
                call, _, line = self._from_forks.recv(_DATAGRAM_BYTES, socket.MSG_DONTWAIT).partition(b" ")
                self._send_line(int(call), line.decode(errors="surrogatepass"))

    def _listen_to_forks(self) -> None:
        while self._from_forks.recv(1, socket.MSG_PEEK):
            with self._sending:
                self._relay_forks_lines()

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                self._requests.put(protocol.decode(line))
        finally:
            # The worker is gone, and its runs will be retried: this work must not go on beside them.
            os.killpg(0, signal.SIGKILL)

    def _disconnect(self) -> None:
        # close() would wait for the listener's file, and in a fork of a fork nothing is left to close.
        for end in (self._socket, self._from_forks):
            if (descriptor := end.detach()) >= 0:
                os.close(descriptor)


@contextmanager
def forks_end_here() -> Iterator[None]:
    """A process that is forked inside the block exits as it leaves it, with the code that a script would."""
    pid = os.getpid()
    try:
        yield
    except BaseException as error:
        if os.getpid() != pid:
            _exit_fork(error)
        raise
    if os.getpid() != pid:
        _exit_fork(SystemExit())


def _exit_fork(error: BaseException) -> NoReturn:
    code = (error.code or 0) if isinstance(error, SystemExit) else error
    with suppress(Exception):
        if not isinstance(code, int):
            traceback.print_exception(error)
        sys.stdout.flush()
        sys.stderr.flush()
    # An ordinary exit would close the connections that the fork shares with its parent.
    os._exit(code & 0xFF if isinstance(code, int) else 1)
