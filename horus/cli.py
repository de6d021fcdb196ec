"""The `horus` command. Its subcommands are Django management commands, so `manage.py` has them too."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, get_commands, load_command_class
from django.db import Error as DatabaseError

from horus.core.text import one_line

COMMANDS = {
    "serve": "Run web, beat and worker together",
    "migrate": "Create or upgrade the database's tables",
    "web": "Run the API and the console",
    "beat": "Fire schedules and dispatch runs",
    "worker": "Execute runs",
    "ping": "Tell whether a beat or a worker on this host is alive",
    "schedule": "Create, change, run and preview schedules",
    "task": "List, cancel and answer tasks",
    "trace": "Show what happened in a run",
    "usage": "Sum up tokens and cost",
    "agent": "Define agents",
    "account": "Manage accounts",
    "key": "Manage API keys",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in ("--help", "-h", "help"):
        listing = "\n".join(f"  {command:<10}{summary}" for command, summary in COMMANDS.items())
        print(f"Usage: horus COMMAND [--help]\n\n{listing}\n\nDjango's own commands work too.")
        return
    if name == "--version":
        print(version("horus-scheduler"))
        return
    set_up_django()
    from horus.core import storage

    with one_line_errors():
        if name not in get_commands():
            raise CommandError(f"There is no command {name}. Try: horus --help")
        if name not in COMMANDS and settings.HORUS_EMBEDDED:
            storage.open_data_folder()
        load_command_class(get_commands()[name], name).run_from_argv(["horus", *sys.argv[1:]])


def set_up_django() -> None:
    from django.apps import apps

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "horus.settings")
    if not apps.ready:
        with one_line_errors():
            django.setup()


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (ImproperlyConfigured, CommandError) as error:
        sys.exit(f"horus: {one_line(str(error))}")
    except DatabaseError as error:
        sys.exit(f"horus: The database cannot be used: {one_line(str(error))}")
    except KeyboardInterrupt:
        sys.exit(130)
