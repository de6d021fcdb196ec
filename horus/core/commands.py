"""The base of Horus's commands."""

from typing import Any

from django.core.management import CommandError
from django_typer.management import TyperCommand

from horus.core import storage
from horus.core.errors import Refusal, explain


class Command(TyperCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        *("version", "settings", "pythonpath", "traceback", "verbosity"),
        *("no_color", "force_color", "skip_checks", "hide_locals", "show_locals"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(explain(refusal)) from None


class DataCommand(Command):
    """Works on the database directly, whether or not a server runs."""

    def execute(self, *args: Any, **options: Any) -> Any:
        storage.require_schema()
        return super().execute(*args, **options)
