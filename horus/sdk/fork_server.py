"""A process that has imported the modules and runs none of them, so that a child is one fork away."""

import fcntl
import gc
import os
import random
import select
import signal
import socket
import stat
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from horus.sdk import protocol


def open_files() -> set[int]:
    # The listing holds its own descriptor too, which is closed by now.
    return {descriptor for descriptor in map(int, os.listdir("/dev/fd")) if _mode(descriptor)}  # noqa: PTH208


def why_unforkable(files_before: set[int]) -> str | None:
    """Forks would lack the modules' threads, and share what each should have for itself."""
    if sys.platform == "darwin":
        return "macOS's own libraries do not survive a fork"
    if others := [thread for thread in threading.enumerate() if thread is not threading.current_thread()]:
        return f"importing the modules starts a thread ({others[0].name})"
    if len(list(Path("/proc/self/task").glob("*"))) > 1:
        return "a library that the modules import starts threads"
    gc.collect()
    if not all(map(_can_be_shared, open_files() - files_before)):
        return "importing the modules leaves a connection or a file open"
    # A child that is killed while it holds such a lock would leave all later ones waiting.
    if any(line.split()[1] == "rw-s" for line in _memory_map()):
        return "importing the modules makes shared memory, such as a multiprocessing lock"
    if _has_own_random_generator():
        return "importing the modules makes a random generator, whose numbers every fork would repeat"
    return None


def serve(worker: socket.socket) -> None:
    """Returns only in a child, in which `worker` has become that child's own socket."""
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    users_wakeup = signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    users_handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    # Not `select`: a busy worker hands over a descriptor that is past its limit of 1,024.
    sockets = select.poll()
    for each in (worker, woken):
        sockets.register(each, select.POLLIN)
    # Or each child's collector would write to every page, and so copy it.
    gc.freeze()
    worker.sendall(protocol.encode({"ready": True}))
    while True:
        readable = dict(sockets.poll())
        if woken.fileno() in readable:
            woken.recv(4096)
            _report_exits(worker)
        if worker.fileno() in readable and _fork(worker):
            break
    signal.signal(signal.SIGCHLD, users_handler or signal.SIG_DFL)
    signal.set_wakeup_fd(users_wakeup)
    woken.close()
    wake.close()


def _fork(worker: socket.socket) -> bool:
    """True in the child."""
    asked, descriptors, _, _ = socket.recv_fds(worker, 1, 1)
    if not asked:
        raise EOFError
    (theirs,) = descriptors
    try:
        if not (pid := os.fork()):
            # Its own group, so that one signal ends whatever it has started.
            os.setsid()
            os.dup2(theirs, worker.fileno(), inheritable=False)
            return True
        answer: protocol.Message = {"forked": pid}
    except OSError as error:
        answer = {"failure": f"The handler's process could not be forked: {error.strerror}."}
    finally:
        os.close(theirs)
    worker.sendall(protocol.encode(answer))
    return False


def _report_exits(worker: socket.socket) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            worker.sendall(protocol.encode({"exited": ended[0], "code": os.waitstatus_to_exitcode(ended[1])}))


def _memory_map() -> list[str]:
    listing = Path("/proc/self/maps")
    return listing.read_text(errors="replace").splitlines() if listing.exists() else []


def _has_own_random_generator() -> bool:
    """The standard library seeds two of its own again after a fork: `random`'s and `tempfile`'s."""
    file_names = getattr(tempfile, "_name_sequence", None)
    seeded_again = getattr(random.random, "__self__", None), getattr(file_names, "_rng", None)
    # Unlike isinstance, this does not wake lazy objects.
    generators = (each for each in gc.get_objects() if issubclass(type(each), random.Random))
    return "numpy.random" in sys.modules or any(
        each not in seeded_again and not isinstance(each, random.SystemRandom) for each in generators
    )


def _can_be_shared(descriptor: int) -> bool:
    """A log file can, and a device such as /dev/null."""
    mode = _mode(descriptor)
    is_log = stat.S_ISREG(mode) and bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND)
    return is_log or stat.S_ISCHR(mode)


def _mode(descriptor: int) -> int:
    try:
        return os.fstat(descriptor).st_mode
    except OSError:
        return 0
