import signal
import socket
import subprocess
import sys

import pytest

from horus.sdk import protocol

START = {"path": [], "modules": [], "settings": None, "keeps_connections": False, "seconds": 60}


def before_the_greeting(worker):
    pass


def with_the_greeting_unread(worker):
    worker.recv(1, socket.MSG_PEEK)


def after_the_greeting(worker):
    worker.recv(4096)


def while_it_loads(worker):
    worker.recv(4096)
    worker.sendall(protocol.encode(START | {"purpose": "serve"}))


@pytest.mark.parametrize(
    "converse",
    [before_the_greeting, with_the_greeting_unread, after_the_greeting, while_it_loads],
)
def test_a_process_ends_without_a_word_whenever_its_worker_dies(converse):
    worker, theirs = socket.socketpair()
    with worker, theirs:
        process = subprocess.Popen(
            [sys.executable, "-c", f"from horus.sdk.main import main; main({theirs.fileno()})"],
            pass_fds=[theirs.fileno()],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        converse(worker)

    assert process.communicate(timeout=60) == (None, "")
    assert process.returncode == -signal.SIGKILL
