"""A built-in handler that runs a command as cron would."""

import errno
import os
import pwd
import re
import signal
import subprocess
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO, Any

from django.conf import settings
from rest_framework import serializers

from horus.core.errors import PermissionDenied
from horus.core.inputs import Input, Text
from horus.core.text import MASK, maskable
from horus.sdk.context import Context
from horus.sdk.declarations import switched_task
from tasks_app.targets.handler.built_in import checked_payload, shell_env

NAME = shell_env.HANDLER
MAX_OUTPUT_BYTES = 16_000
MAX_LOGGED_LINES = 100
_LINE_BYTES = 2000


class ShellInput(Input):
    command = Text(trim_whitespace=False)
    stdin = Text(default="", allow_blank=True, trim_whitespace=False)
    env = serializers.DictField(child=Text(allow_blank=True, trim_whitespace=False), default=dict)
    user = Text(default=None, allow_null=True)


def _require_on() -> None:
    if not settings.HORUS_SHELL_HANDLER:
        raise PermissionDenied(
            {"task": f"The handler {NAME} is off. Set HORUS_SHELL_HANDLER=true for every Horus process."}
        )


@switched_task(NAME, _require_on)
def run_command(ctx: Context, payload: Any) -> str:
    """Return the end of what the command printed. A non-zero exit fails the run."""
    _require_on()
    job = checked_payload(ShellInput, payload)
    account = _account(job["user"])
    # Nothing is inherited: the worker's environment holds Horus's own secrets.
    defaults = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin", "HOME": account.pw_dir, "USER": account.pw_name}
    env = defaults | job["env"] | {"LOGNAME": account.pw_name} | (ctx.model.variables if ctx.model else {})
    # Unlike a pipe, a file cannot fill up while the command is waiting for us to read.
    with TemporaryFile() as stdin:
        stdin.write(job["stdin"].encode())
        stdin.seek(0)
        with subprocess.Popen(
            [env["SHELL"], "-c", job["command"]],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            # Service accounts often have a home that does not exist.
            cwd=env["HOME"] if os.path.isdir(env["HOME"]) else "/",  # noqa: PTH112 - never raises
            **_identity(account),
        ) as process:
            assert process.stdout
            output = _follow(_masked(_pieces(process.stdout), shell_env.secrets(job["env"])), ctx)
    if code := process.returncode:
        how = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
        error = ChildProcessError(f"The command {how}.\n{output}")
        # A shell whose program was killed exits with 128 and the signal's number.
        if code < 0 or code - 128 in signal.valid_signals():
            error.errno = errno.EINTR
        raise error
    return output


def _account(name: str | None) -> pwd.struct_passwd:
    if name is not None:
        try:
            return pwd.getpwnam(name)
        except KeyError:
            raise LookupError(f"This worker's machine has no user named {name}.") from None
    try:
        return pwd.getpwuid(os.geteuid())
    except KeyError:
        # Containers often run under a bare number.
        return pwd.struct_passwd((str(os.geteuid()), "", os.geteuid(), os.getegid(), "", "/", ""))


def _identity(account: pwd.struct_passwd) -> dict[str, Any]:
    """The options that make a process run as the account."""
    if account.pw_uid == os.geteuid():
        return {}
    if os.geteuid() != 0:
        raise PermissionError(
            f"To run a command as {account.pw_name}, the worker must run as that user or as root."
        )
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}


def _pieces(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines that will be logged, as they come, and then the rest in large blocks."""
    for _ in range(MAX_LOGGED_LINES):
        yield stream.readline(_LINE_BYTES)
    while block := stream.read(64 * 1024):
        yield block


def _masked(pieces: Iterator[bytes], secrets: list[str]) -> Iterator[bytes]:
    """Mask before anything is cut, since the half of a secret would not be recognised afterwards."""
    if not (known := [secret.encode() for secret in maskable(secrets)]):
        yield from pieces
        return
    pattern, longest = re.compile(b"|".join(map(re.escape, known))), max(map(len, known))
    held = b""
    for piece in pieces:
        text = held + piece
        # A full piece may end in the middle of a line, and so of a secret.
        end = max(text.rfind(b"\n") + 1, len(text) - longest) if len(piece) >= _LINE_BYTES else len(text)
        end = max([end, *(found.end() for found in pattern.finditer(text) if found.start() < end)])
        held = text[end:]
        yield pattern.sub(MASK.encode(), text[:end])
    yield pattern.sub(MASK.encode(), held)


def _follow(pieces: Iterator[bytes], ctx: Context) -> str:
    """Log the first lines as they come, so that a timeout keeps them, and return the end."""
    end, size = b"", 0
    for number, piece in enumerate(pieces):
        if piece and number < MAX_LOGGED_LINES:
            ctx.log(piece.decode(errors="replace").removesuffix("\n"))
        end, size = end[-MAX_OUTPUT_BYTES:] + piece, size + len(piece)
    text = end[-MAX_OUTPUT_BYTES:].decode(errors="replace")
    return text if size <= MAX_OUTPUT_BYTES else f"[cut: {size - MAX_OUTPUT_BYTES:,} earlier bytes]\n{text}"
