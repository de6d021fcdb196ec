"""The side of the protocol that a handler's process speaks. A fork of that process can only send notes."""

import json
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

# Sends a log line or usage, while the call lasts.
Send = Callable[[Message], None]


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._pid = os.getpid()
        self._sending = threading.Lock()
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._asking = threading.Lock()
        self._secrets: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._unanswered: Message | None = None
        # Datagrams stay whole, however many forks write at once and whenever one is killed.
        self._from_forks, self._to_parent = socket.socketpair(type=socket.SOCK_DGRAM)
        self._from_forks.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _DATAGRAM_BYTES)
        self._to_parent.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _DATAGRAM_BYTES)
        os.register_at_fork(after_in_child=self._disconnect)
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._listen_to_forks, daemon=True).start()

    def serve(self, perform: Callable[[Message, Send], Message]) -> NoReturn:
        """Answer each request with what `perform` returns."""
        baseline = Baseline()
        self._socket.sendall(protocol.encode({"ready": True}))
        while True:
            self._unanswered = request = self._requests.get()
            signal.alarm(math.ceil(request["seconds"]) + ALARM_MARGIN_SECONDS)
            with forks_end_here():
                answer = perform(request, partial(self._send, request))
            signal.alarm(0)
            if damage := baseline.damage():
                answer["damage"] = damage
            with self._sending:
                self._relay_forks_notes()
                self._unanswered = None
                self._socket.sendall(protocol.encode(answer | protocol.address(request)))

    def secret(self, request: Message, name: str) -> str:
        """Ask the worker, which masks the value from then on."""
        if os.getpid() != self._pid:
            raise RuntimeError(f"A forked process cannot ask for a secret. Read {name} before the fork.")
        asked = {"secret": name} | protocol.address(request)
        with self._asking:
            with self._sending:
                is_sent = self._send_if_current(asked)
            if not is_sent:
                raise RuntimeError(f"The secret {name} cannot be read after its run has ended.")
            # An earlier reply is left over if its asker was interrupted, as by a signal.
            while not asked.items() <= (reply := self._secrets.get()).items():
                pass
        if "missing" in reply:
            raise LookupError(reply["missing"])
        if "unreadable" in reply:
            raise RuntimeError(reply["unreadable"])
        return str(reply["value"])

    def _send(self, request: Message, note: Message) -> None:
        note = note | protocol.address(request)
        # Before the lock, which a fork may have copied while another thread held it.
        if os.getpid() != self._pid:
            try:
                self._to_parent.send(json.dumps(note, ensure_ascii=False).encode(errors="surrogatepass"))
            except OSError:
                # The parent is gone, or cannot take the note.
                print(note.get("log", note), flush=True)
            return
        with self._sending:
            self._relay_forks_notes()
            self._send_if_current(note)

    def _send_if_current(self, note: Message) -> bool:
        # A thread or a fork may outlive its handler.
        if (request := self._unanswered) and request["call"] == note["call"]:
            self._socket.sendall(protocol.encode(note))
            return True
        return False

    def _relay_forks_notes(self) -> None:
        """Called with the lock held, and before any other message, so that the notes keep their order."""
        with suppress(BlockingIOError):
            while True:
                self._send_if_current(json.loads(self._from_forks.recv(_DATAGRAM_BYTES, socket.MSG_DONTWAIT)))

    def _listen_to_forks(self) -> None:
        while self._from_forks.recv(1, socket.MSG_PEEK):
            with self._sending:
                self._relay_forks_notes()

    def _listen(self) -> None:
        try:
            for line in self._socket.makefile("rb"):
                message = protocol.decode(line)
                (self._secrets if "secret" in message else self._requests).put(message)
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
