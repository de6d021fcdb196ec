"""What processes cost while something is measured: CPU time, memory, and on request a profile."""

import contextlib
import signal
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil

from benchmarks.lateness import Figures
from benchmarks.processes import family
from tests.support.deployment import BIN

PY_SPY = BIN / "py-spy"

Roles = Mapping[str, Sequence[int]]


class Meter:
    """A role's CPU time is that of all its processes and their children. Its memory is the largest one's.

    The time of a worker's children, which run its handlers, is a figure of its own.
    """

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._peaks = dict.fromkeys(roles, 0)
        self._find_processes()
        self._cpu_before = self._cpu()

    def sample(self) -> None:
        for role, process in self._processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                self._peaks[role] = max(self._peaks[role], process.memory_info().rss)

    def read(self) -> Figures:
        self._find_processes()
        self.sample()
        cpu = {f"cpu_{role}_s": spent - self._cpu_before[role] for role, spent in self._cpu().items()}
        return cpu | {f"memory_{role}_mb": peak / 1e6 for role, peak in self._peaks.items()}

    def _find_processes(self) -> None:
        self._processes = [
            (role, process) for role, pids in self._roles.items() for pid in pids for process in family(pid)
        ]

    def _cpu(self) -> dict[str, float]:
        seconds: defaultdict[str, float] = defaultdict(float)
        for role, process in self._processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                children = "worker_children" if role == "worker" else role
                seconds[role if process.pid in self._roles[role] else children] += times.user + times.system
                seconds[children] += times.children_user + times.children_system
        return seconds


@contextlib.contextmanager
def profiled(roles: Roles, folder: Path, label: str) -> Iterator[None]:
    """Write each role's collapsed stacks, which speedscope and flamegraph.pl read."""
    options = ["record", "--format=raw", "--nonblocking", "--threads", "--gil"]
    spies = [
        subprocess.Popen(
            [PY_SPY, *options, f"--pid={pid}", f"--output={folder / f'{label}-{role}.txt'}"],
            stdout=subprocess.DEVNULL,
        )
        for role, (pid, *_) in roles.items()
    ]
    try:
        yield
    finally:
        for spy in spies:
            spy.send_signal(signal.SIGINT)
        for spy in spies:
            spy.wait()
