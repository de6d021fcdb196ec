"""Starting and ending the benchmark's processes."""

import contextlib
import signal
import subprocess
import sys

import psutil

from tests.support.deployment import ROOT, Deployment, Process


def launch(deployment: Deployment, program: str, *arguments: str) -> Process:
    """Start one of `benchmarks.programs`, and wait until it is ready."""
    process: Process = deployment.spawn(
        "python", "-m", f"benchmarks.programs.{program}", *arguments, PYTHONPATH=str(ROOT)
    )
    process.expect("Ready")
    return process


def call(deployment: Deployment, program: str, *arguments: str) -> str:
    """Run one of `benchmarks.programs` to its end, and return what it printed."""
    done = subprocess.run(
        [sys.executable, "-m", f"benchmarks.programs.{program}", *arguments],
        env=deployment.env,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{program} failed:\n{done.stderr}")
    return done.stdout


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def kill(*processes: Process) -> None:
    """Children too: those of a prefork worker would outlive it."""
    for process in processes:
        if process.is_alive:
            _, *children = family(process.pid)
            process.stop(signal.SIGKILL)
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
