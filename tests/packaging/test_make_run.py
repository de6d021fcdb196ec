"""A newcomer's first command, in a fresh clone and on a terminal."""

import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.deployment import ROOT

# Gives the command the terminal as its own, so that a typed Ctrl-C is a signal.
ON_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


@pytest.mark.timeout(900)
def test_make_run_shows_the_demo_at_work_and_ctrl_c_exits_cleanly(embedded, tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    env = embedded.env | {"HORUS_TASK_PATH": "", "HORUS_TASK_MODULES": "", "MAKEFLAGS": ""}
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-c", ON_TERMINAL, "make", "run", f"ARGS=--port {embedded.port}"]
    with subprocess.Popen(command, stdin=terminal, cwd=tmp_path / "clone", env=env) as make:
        os.close(terminal)
        screen = ""
        try:
            while not all(f"{name}: succeeded" in screen for name in ("demo-summary", "demo-callback")):
                screen += os.read(keyboard, 65536).decode(errors="replace")
            embedded.key = re.search(r"API key +(\S+)", screen)[1]
            assert f"{embedded.url}/admin/" in screen
            assert embedded.api("GET", "/tasks?status=completed")["tasks"]
        finally:
            os.write(keyboard, b"\x03")
        assert make.wait(60) == 0
