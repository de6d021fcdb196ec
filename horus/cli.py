"""The `horus` command. Its subcommands are Django management commands, so `manage.py` has them too."""

import errno
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from io import TextIOWrapper
from typing import NoReturn

import django
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, get_commands, load_command_class
from django.db import Error as DatabaseError

from horus import settings_module
from horus.core.text import UNSTORABLE, cut, one_line

COMMANDS = {
    "serve": "Run web, beat and worker together",
    "migrate": "Create or upgrade the database's tables",
    "web": "Run the API and the console",
    "beat": "Fire schedules and dispatch runs",
    "worker": "Execute runs",
    "doctor": "Check a deployment, and say what to do",
    "ping": "Tell whether a beat or a worker on this host is alive",
    "schedule": "Create, change, run and preview schedules",
    "import": "Turn a crontab or django-celery-beat's jobs into a file to apply",
    "apply": "Make agents and schedules match a YAML file",
    "sync": "Make the schedules that are declared beside the code",
    "export": "Print agents and schedules as such a file",
    "task": "List, cancel and answer tasks",
    "trace": "Show what happened in a run",
    "usage": "Sum up tokens and cost",
    "budget": "List and release what budgets have written off",
    "agent": "Define agents",
    "channel": "Define channels for results and alerts",
    "subscription": "Subscribe URLs to events",
    "tenant": "Manage tenants",
    "account": "Manage accounts",
    "role": "Say what roles let people do",
    "key": "Manage API keys",
    "secret": "Set tenants' secrets, and encrypt what is stored",
    "mcp": "Let an assistant manage schedules, over MCP",
}


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with one_line_errors():
        try:
            run(sys.argv[1:])
            sys.stdout.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC):
                raise CommandError(str(error)) from None
            # Python flushes once more as it exits, and would complain again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise CommandError(f"Not everything could be written: {error.strerror}.") from None


def run(arguments: Sequence[str]) -> None:
    for argument in arguments:
        if UNSTORABLE.search(argument):
            raise CommandError(f"An argument is not valid UTF-8: {cut(argument, 100)}")
    name, *rest = arguments or ["--help"]
    if name == "help" and rest:
        run([*rest, "--help"])
    elif name in ("--help", "-h", "help"):
        listing = "\n".join(f"  {command:<10}{summary}" for command, summary in COMMANDS.items())
        print(f"Usage: horus COMMAND [--help]\n\n{listing}\n\nDjango's own commands work too.")
    elif name == "--version":
        print(version("horus-scheduler"))
    else:
        _run_command(name, rest)


def _run_command(name: str, arguments: list[str]) -> None:
    with nullcontext() if apps.ready else _uncollected():
        set_up_django()
        from horus.core.db import storage

        if name not in get_commands():
            raise CommandError(f"There is no command {name}. Try: horus --help")
        command = load_command_class(get_commands()[name], name)
    # Django's `run_from_argv` would print errors itself, with a page of usage.
    options = vars(command.create_parser("horus", name).parse_args(arguments))
    if name not in COMMANDS and settings.HORUS_EMBEDDED:
        storage.open_data_folder()
    command.execute(*options.pop("args", ()), **options)


@contextmanager
def _uncollected() -> Iterator[None]:
    """What is imported lives until the end. Searching it for garbage is much of a short command's time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_django() -> None:
    settings_module.choose()
    if not apps.ready:
        with one_line_errors():
            django.setup()


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (ImproperlyConfigured, CommandError) as error:
        _fail(str(error).removeprefix("Error: "))
    except DatabaseError as error:
        _fail(f"The database cannot be used: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _fail(cause: str) -> NoReturn:
    print(f"horus: {cut(one_line(cause), 2000)}", file=sys.stderr)
    sys.exit(1)
