"""The Pythons that handlers run in, Horus's own and the project's, and how a process starts in one."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Literal, NamedTuple

from django.conf import ENVIRONMENT_VARIABLE, settings

from horus.sdk import protocol
from horus.sdk.protocol import Message
from horus.settings_module import DEFAULT as DEFAULT_SETTINGS

BOOT_SECONDS = 120
BUILT_IN_MODULES = (
    "tasks_app.targets.handler.built_in.summary",
    "tasks_app.targets.handler.built_in.shell",
    "tasks_app.targets.handler.built_in.celery_relay",
)
# A project that read these would take Horus's database or packages for its own.
_SHARED_NAMES = ("DATABASE_URL", "REDIS_URL", "SECRET_KEY", "DEBUG", "EMAIL_URL", "DEFAULT_FROM_EMAIL")
_WITHHELD = (
    *_SHARED_NAMES,
    *("HORUS_ENCRYPTION_KEYS", ENVIRONMENT_VARIABLE, "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV"),
)
FOR_THE_PROJECT = "HORUS_TASK_ENV_"

# Any Python must be able to run this, and say what it lacks. It takes the current folder off the path.
_PROGRAM = """
import os, sys
sys.path[:] = [folder for folder in sys.path if folder]
def lacks(what):
    os.write(int(sys.argv[1]), ('{"lacks": "%s"}\\n' % what).encode())
    sys.exit(1)
if sys.version_info < (3, 10):
    lacks("python")
from importlib.util import find_spec
if not find_spec("horus"):
    lacks("sdk")
if not (find_spec("horus.sdk") and find_spec("horus.sdk.main")):
    lacks("newer sdk")
from horus.sdk.main import main
main(int(sys.argv[1]))
"""
_INSTALL = "Install there the horus-sdk of this Horus's release."
_LACKS = {
    "python": "is older than Python 3.10, which the SDK needs.",
    "sdk": f"has no Horus SDK. {_INSTALL}",
    "newer sdk": f"has a Horus SDK that is too old for this worker. {_INSTALL}",
}


class Crashed(Exception):
    """A process did not start, or ended when it should not have. The message says why."""


class EndedSilently(Crashed):
    """It ended as it started, and only its own output can say why."""


class Started(NamedTuple):
    process: asyncio.subprocess.Process
    connection: socket.socket
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # What it said once the modules were loaded.
    reply: Message

    async def kill(self) -> None:
        await _kill(self.process, self.writer)


@dataclass(frozen=True)
class Interpreter:
    python: str
    path: tuple[str, ...]
    modules: tuple[str, ...]
    django_settings: str
    is_projects: bool

    async def start(
        self,
        purpose: Literal["describe", "fork", "serve"],
        environment: Mapping[str, str] | None = None,
        output: IO[bytes] | None = None,
    ) -> Started:
        """Start a process, and wait until it has loaded the modules. Raises Crashed."""
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_connection(sock=ours, limit=protocol.MAX_LINE_BYTES)
            try:
                process = await asyncio.create_subprocess_exec(
                    *(self.python, "-u", "-c", _PROGRAM, str(theirs.fileno())),
                    env=_projects_environment(environment) if self.is_projects else environment,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    # Its own group: Ctrl-C does not reach it, and one signal ends whatever it has started.
                    start_new_session=True,
                )
            except OSError as error:
                writer.close()
                raise Crashed(f"{self._title} cannot be run: {error.strerror}.") from None
        try:
            async with asyncio.timeout(BOOT_SECONDS):
                reply = await self._load(purpose, process, reader, writer)
        except BaseException as error:
            await _kill(process, writer)
            if isinstance(error, TimeoutError):
                raise Crashed(f"The handler's process did not start within {BOOT_SECONDS} s.") from None
            raise
        return Started(process, ours, reader, writer, reply)

    @property
    def _title(self) -> str:
        return self.python if self.python == sys.executable else f"HORUS_TASK_PYTHON: {self.python}"

    async def _load(
        self,
        purpose: str,
        process: asyncio.subprocess.Process,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> Message:
        async def hear(when: str) -> Message:
            try:
                return protocol.decode(await reader.readuntil())
            except (asyncio.IncompleteReadError, ConnectionError):
                raise EndedSilently(f"{self._title} {how_it_ended(await process.wait())} {when}.") from None
            except (ValueError, asyncio.LimitOverrunError):
                raise Crashed(f"{self._title} said something unreadable {when}.") from None

        self._check_greeting(await hear("before it had loaded the Horus SDK"))
        start = {"purpose": purpose, "path": self.path, "modules": self.modules, "seconds": BOOT_SECONDS}
        # Horus's own settings would keep a connection for ever, for each child.
        start |= {"settings": self.django_settings, "keeps_connections": self.is_projects}
        writer.write(protocol.encode(start))
        if "failure" in (reply := await hear("as it loaded the settings and modules")):
            raise Crashed(reply["failure"] + self._advice(reply["failure"]))
        return reply

    def _advice(self, failure: str) -> str:
        if not self.is_projects:
            return ""
        if ENVIRONMENT_VARIABLE in failure and not self.django_settings:
            return " Under Horus, name your settings in HORUS_TASK_SETTINGS instead."
        for name in _SHARED_NAMES:
            if name in failure and FOR_THE_PROJECT + name not in os.environ:
                return f" Horus's {name} is not passed on: set {FOR_THE_PROJECT}{name}."
        return ""

    def _check_greeting(self, greeting: Message) -> None:
        if "lacks" in greeting:
            raise Crashed(f"{self._title} {_LACKS[greeting['lacks']]}")
        if (version := greeting["protocol"]) != protocol.VERSION:
            age = "old" if version < protocol.VERSION else "new"
            advice = _INSTALL if self.python != sys.executable else "Restart the worker after an upgrade."
            raise Crashed(
                f"{self._title} has a Horus SDK that is too {age} for this worker: it speaks protocol "
                f"{version}, and the worker {protocol.VERSION}. {advice}"
            )


def has_project() -> bool:
    """Whether users' modules are kept out of Horus's own processes."""
    return bool(settings.HORUS_TASK_PYTHON or settings.HORUS_TASK_SETTINGS)


def own() -> Interpreter:
    modules = (*BUILT_IN_MODULES, *(() if has_project() else settings.HORUS_TASK_MODULES))
    settings_module = os.environ.get(ENVIRONMENT_VARIABLE, DEFAULT_SETTINGS)
    # Whatever the worker can import, as from the folder of manage.py, its child must too.
    return Interpreter(sys.executable, tuple(sys.path), modules, settings_module, is_projects=False)


def for_users_code() -> Interpreter:
    if not has_project():
        return own()
    python, modules = settings.HORUS_TASK_PYTHON or sys.executable, tuple(settings.HORUS_TASK_MODULES)
    return Interpreter(
        python, tuple(settings.HORUS_TASK_PATH), modules, settings.HORUS_TASK_SETTINGS, is_projects=True
    )


def how_it_ended(code: int) -> str:
    return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


async def _kill(process: asyncio.subprocess.Process, writer: asyncio.StreamWriter) -> None:
    kill_group(process.pid)
    writer.close()
    await process.wait()


def _projects_environment(given: Mapping[str, str] | None) -> dict[str, str]:
    """`given` is the worker's environment as the meter has changed it, and those changes win."""
    given = given or os.environ
    kept = {name: value for name, value in given.items() if name not in _WITHHELD}
    projects = {
        name.removeprefix(FOR_THE_PROJECT): kept.pop(name)
        for name in given
        if name.startswith(FOR_THE_PROJECT)
    }
    return kept | projects | {name: value for name, value in kept.items() if os.environ.get(name) != value}
