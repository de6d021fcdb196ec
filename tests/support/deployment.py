"""Horus as its users run it: real processes, started by their commands and signalled by their ids."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from tests.support.servers.services import free_port
from tests.support.waiting import wait_for

BIN = Path(sys.executable).parent
ROOT = Path(__file__).resolve().parents[2]
_FOREIGN = (
    "HORUS_",
    "SCHEDULE_",
    "DJANGO_",
    "OTEL_",
    "SENTRY_",
    "DATABASE_URL",
    "REDIS_URL",
    "SECRET_KEY",
    "DEBUG",
    "PYTHONPATH",
)


class Process:
    def __init__(self, command, env, log):
        self.command = command
        self._log = log
        with log.open("w") as output:
            self._popen = subprocess.Popen(
                command,
                env=env,
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self.pid = self._popen.pid

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    @property
    def is_alive(self):
        return self._popen.poll() is None

    def expect(self, pattern, timeout=60):
        def found():
            alive, match = self.is_alive, re.search(pattern, self.output)
            assert match or alive, f"{self.command} ended:\n{self.output}"
            return match

        return wait_for(found, timeout, lambda: f"no {pattern!r} in:\n{self.output}")

    def wait(self, timeout=60):
        return self._popen.wait(timeout)

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        self.signal(number)
        return self.wait()

    def signal(self, number):
        self._popen.send_signal(number)

    def freeze(self):
        """Returns once every thread has stopped, which on a busy machine is some time after the signal."""
        self.signal(signal.SIGSTOP)
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        assert os.WIFSTOPPED(status), f"{self.command} ended:\n{self.output}"

    def thaw(self):
        self.signal(signal.SIGCONT)


class Deployment:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.bin = BIN
        self.key = None
        self.processes = []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)} | {
            "HORUS_ENV_FILE": os.devnull,
            "HORUS_DATA_DIR": str(folder / "data"),
            "HORUS_TZ": "UTC",
            "HORUS_TASK_PATH": str(ROOT),
            "HORUS_TASK_MODULES": "tests.support.handlers",
            "SCHEDULE_ROLES": "member",
            **variables,
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for process in self.processes:
            process.stop(signal.SIGKILL)

    def spawn(self, program, *arguments, **variables):
        log = self.folder / f"{len(self.processes)}-{program}.log"
        self.processes.append(Process([str(self.bin / program), *arguments], self.env | variables, log))
        return self.processes[-1]

    def horus(self, *arguments, check=True, input="", **variables):
        done = subprocess.run(
            [self.bin / "horus", *arguments],
            env=self.env | variables,
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def request(self, method, path, body=None, key=None, headers=None):
        """Returns the status and the body, decoded if it is JSON."""
        request = urllib.request.Request(
            self.url + path,
            None if body is None else json.dumps(body).encode(),
            {
                "Authorization": f"Bearer {key or self.key}",
                "Content-Type": "application/json",
                **(headers or {}),
            },
            method=method,
        )
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            content = reply.read()
        return reply.status, json.loads(content) if "json" in reply.headers.get(
            "Content-Type", ""
        ) else content

    def api(self, method, path, body=None, key=None):
        status, answer = self.request(method, f"/api{path}", body, key)
        assert status < 300, (status, answer)
        return answer

    @property
    def logs(self):
        return "\n".join(process.output for process in self.processes)


class Embedded(Deployment):
    def serve(self, *arguments, **variables):
        process = self.spawn("horus", "serve", "--port", str(self.port), *arguments, **variables)
        process.expect("Worker ready")
        process.expect("Beat ready")
        if shown := re.search(r"API key +(\S+)", process.output):
            self.key = shown[1]
        return process


class Scaled(Deployment):
    def __init__(self, folder, database_url, redis_url):
        super().__init__(folder, DATABASE_URL=database_url, REDIS_URL=redis_url, SECRET_KEY="only-for-tests")

    def migrate(self):
        self.horus("migrate")
        self.key = self.horus("key", "create").stdout.strip()

    def start(self, *roles, **variables):
        """Start a process for each of "web", "beat" and "worker", and wait until all are ready."""
        arguments = {"web": ("--port", str(self.port))}
        started = [self.spawn("horus", role, *arguments.get(role, ()), **variables) for role in roles]
        for process in started:
            process.expect("is serving|Beat ready|Worker ready")
        return started
