"""Throwaway PostgreSQL, PgBouncer and Redis servers on loopback, for tests and benchmarks."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import sql

from tests.support.servers.tls import certify
from tests.support.waiting import wait_for

HOST = "127.0.0.1"
FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)

# Debian, and Homebrew's versioned formulae, keep the server programs off the PATH.
PACKAGE_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
    "opt/homebrew/bin",
    "usr/local/bin",
    "usr/sbin",
)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@cache
def find_program(name: str) -> Path | None:
    folders = os.get_exec_path()
    if pg_config := shutil.which("pg_config"):
        folders += subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.splitlines()
    for pattern in PACKAGE_FOLDERS:
        folders += sorted(map(str, Path("/").glob(pattern)), reverse=True)
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


class Service(ABC):
    """A server process with a port and a folder of its own. Both last until the `with` block ends."""

    ready_line: str
    stop_signal: signal.Signals

    def __init__(self) -> None:
        if not self.available():
            raise RuntimeError(f"{type(self).__name__} is not installed.")
        self.port = free_port()
        self._temporary = tempfile.TemporaryDirectory(prefix=f"horus-{type(self).__name__.lower()}-")
        self.folder = Path(self._temporary.name)
        self._log = self.folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None

    @staticmethod
    @abstractmethod
    def available() -> bool:
        """Whether the server's programs are installed."""

    @abstractmethod
    def _command(self) -> list[str]:
        """The command that runs the server in the foreground."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self._temporary.cleanup()

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError(f"{type(self).__name__} is not running.")
        return self._process.pid

    def start(self) -> None:
        """Return once the server takes connections. Does nothing while it runs."""
        if self._process is not None and self._process.poll() is None:
            return
        with self._log.open("wb") as log:
            self._process = process = subprocess.Popen(
                self._command(), stdout=log, stderr=log, **self._process_options()
            )
        # The log, unlike an open port, cannot belong to some other server.
        wait_for(
            lambda: process.poll() is not None or self.ready_line in self._log.read_text(),
            timeout=60,
            message=self._log.read_text,
        )
        if process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self._log.read_text()}")

    def stop(self) -> None:
        """End the server, even one that a test froze. It can be started again."""
        if self._process is None:
            return
        self._process.send_signal(self.stop_signal)
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.wait(timeout=30)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._process = None

    def restart(self) -> None:
        self.stop()
        self.start()

    def _process_options(self) -> dict[str, Any]:
        # The C locale keeps the ready line in English.
        return {"cwd": self.folder, "stdin": subprocess.DEVNULL, "env": os.environ | {"LC_ALL": "C"}}


class Postgres(Service):
    """Keeps its data across a restart. Only a durable one waits for the disk, as production does."""

    ready_line = "database system is ready to accept connections"
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, durable: bool = False) -> None:
        super().__init__()
        self.durable = durable
        self._data = self.folder / "data"
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None

    @staticmethod
    def available() -> bool:
        return find_program("initdb") is not None and find_program("postgres") is not None

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def create_database(self, name: str | None = None, template: str | None = None) -> str:
        """Make a database, empty or a copy of the one named `template`, and return its URL."""
        name = name or f"horus_{uuid.uuid4().hex}"
        statement = sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(
            sql.Identifier(name), sql.Identifier(template or "template0")
        )
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)
        return self.url(name)

    def start(self) -> None:
        if not self._data.exists():
            self._initialise()
        super().start()

    def _initialise(self) -> None:
        if self._user:
            os.chown(self.folder, self._user.pw_uid, self._user.pw_gid)
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        result = subprocess.run(
            [str(find_program("initdb")), f"--pgdata={self._data}", *options],
            capture_output=True,
            text=True,
            **self._process_options(),
        )
        if result.returncode:
            raise RuntimeError(f"initdb failed:\n{result.stderr}")

    def _command(self) -> list[str]:
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "logging_collector": "off",
            "timezone": "UTC",
            "fsync": "on" if self.durable else "off",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [str(find_program("postgres")), "-D", str(self._data), *options]

    def _process_options(self) -> dict[str, Any]:
        options = super()._process_options()
        if self._user:
            options |= {"user": self._user.pw_uid, "group": self._user.pw_gid, "extra_groups": []}
        return options


class PgBouncer(Service):
    """Stands in front of every database of one server. Other keywords are PgBouncer's own settings."""

    ready_line = "process up"
    stop_signal = signal.SIGQUIT  # In newer versions SIGTERM waits for every client to leave.

    def __init__(self, postgres: Postgres, pool_mode: str = "session", **settings: object) -> None:
        super().__init__()
        self._postgres = postgres
        self._settings = {
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": pool_mode,
            "default_pool_size": 80,
            **settings,
        }

    @staticmethod
    def available() -> bool:
        return find_program("pgbouncer") is not None

    def through(self, url: str) -> str:
        """The URL of the same database, by way of the pooler."""
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def _command(self) -> list[str]:
        lines = ["[databases]", f"* = host={HOST} port={self._postgres.port} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in self._settings.items()]
        configuration = self.folder / "pgbouncer.ini"
        configuration.write_text("\n".join(lines) + "\n")
        # PgBouncer refuses to run as root.
        user = ["--user=nobody"] if os.geteuid() == 0 else []
        return [str(find_program("pgbouncer")), *user, str(configuration)]


class Redis(Service):
    """Saves nothing, so it comes back empty from a restart."""

    ready_line = "Ready to accept connections"
    stop_signal = signal.SIGTERM

    @staticmethod
    def available() -> bool:
        return find_program("redis-server") is not None

    def url(self, db: int = 0) -> str:
        return f"redis://{HOST}:{self.port}/{db}"

    def _command(self) -> list[str]:
        return [str(find_program("redis-server")), "--bind", HOST, "--port", str(self.port), "--save", ""]


class TlsRedis(Redis):
    """Speaks only TLS, with a certificate for localhost that is its own authority."""

    def __init__(self) -> None:
        super().__init__()
        certify(self.folder)
        self.certificate = self.folder / "certificate.pem"

    def url(self, db: int = 0) -> str:
        """A URL that trusts the certificate. Without its query, it does not."""
        return f"rediss://localhost:{self.port}/{db}?ssl_ca_certs={self.certificate}"

    def _command(self) -> list[str]:
        files = ["--tls-cert-file", str(self.certificate), "--tls-key-file", str(self.folder / "key.pem")]
        ports = ["--port", "0", "--tls-port", str(self.port)]
        return [*super()._command(), *ports, *files, "--tls-auth-clients", "no"]
