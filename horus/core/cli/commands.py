"""The base of Horus's commands: whatever goes wrong leaves as a CommandError, in the user's own terms."""

import json
from collections.abc import Collection, Mapping, Sequence
from types import TracebackType
from typing import Any, ClassVar, TypeVar

from django.core.management import CommandError
from django.db.models import Model, QuerySet
from django_typer.management import TyperCommand
from rest_framework.utils.encoders import JSONEncoder
from typer import Exit, TyperException

from horus.core.change_source import ChangeSource, changes_from
from horus.core.db import storage
from horus.core.errors import Refusal, errors_by_field
from horus.core.text import one_line, printable

M = TypeVar("M", bound=Model)


class Command(TyperCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        *("version", "settings", "pythonpath", "traceback", "verbosity"),
        *("no_color", "force_color", "skip_checks", "hide_locals", "show_locals"),
    }
    # Phrases of refusals that speak of the API's fields, and what to say in their place.
    rewordings: ClassVar[Mapping[str, str]] = {}

    def prepare(self, subcommand: str | None) -> None:
        """Called once the arguments are known to be well formed, and to ask for more than help."""

    def execute(self, *args: Any, **options: Any) -> Any:
        node, subcommand = self.command_tree, None
        if node.children:
            # Typer parses a subcommand's arguments only as it runs it, which is too late for `prepare`.
            try:
                subcommand = self._parse_subcommand(list(args) or ["--help"])
            except Exit:
                return None
            node = node.children[subcommand]
        self.prepare(subcommand)
        try:
            with changes_from(ChangeSource.CLI):
                return super().execute(*args, **options)  # type: ignore[no-untyped-call]
        except Refusal as refusal:
            raise CommandError(self._explain(refusal, _flags(node.click_command.params, args))) from None

    def _parse_subcommand(self, args: list[str]) -> str:
        """Returns its name, or prints the help that was asked for and raises Exit."""
        group = self.command_tree.click_command
        command = f"horus {self.__module__.rpartition('.')[2]}"
        with self, group.make_context(command, list(args), django_command=self) as context:
            if args[0].startswith("-"):
                raise CommandError(f"Name a subcommand first. Try: {command} --help")
            name, subcommand, rest = group.resolve_command(context, args)
            subcommand.make_context(name, rest, parent=context).close()
        return str(name)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> Any:
        # Left alone, django-typer would drop the name of the option at fault.
        if isinstance(error, TyperException):
            kind, error = CommandError, CommandError(error.format_message())
            super().__exit__(kind, error, trace)  # type: ignore[no-untyped-call]
            raise error from None
        return super().__exit__(kind, error, trace)  # type: ignore[no-untyped-call]

    def _explain(self, refusal: Refusal, flags: Mapping[str, str]) -> str:
        causes = []
        for path, messages in errors_by_field(refusal).items():
            label = "" if path == "non_field_errors" else f"{flags.get(path.partition('.')[0], path)}: "
            causes += [label + message for message in messages]
        explanation = " ".join(causes)
        for phrase, replacement in self.rewordings.items():
            explanation = explanation.replace(phrase, replacement)
        return explanation

    def say(self, text: str) -> None:
        self.stdout.write(printable(text))

    def say_json(self, value: Any) -> None:
        self.stdout.write(json.dumps(value, cls=JSONEncoder, indent=2))

    def note(self, text: str) -> None:
        """A remark for the person, kept out of whatever reads the output."""
        self.stderr.write(one_line(text), style_func=str)

    def warn(self, warnings: Sequence[str]) -> None:
        for warning in warnings:
            self.note(f"Warning: {warning}")


class DataCommand(Command):
    # Works on the database directly, whether or not a server runs. (A docstring would become the help.)
    needs_no_database: ClassVar[Collection[str]] = ()

    def prepare(self, subcommand: str | None) -> None:
        if subcommand not in self.needs_no_database:
            storage.require_schema()

    def newest(self, rows: QuerySet[M], limit: int) -> tuple[list[M], Any]:
        """The newest rows and, where there are more, the API's cursor for them."""
        found = list(rows.order_by("-pk")[: limit + 1])
        return self.first(found, limit), found[limit - 1].pk if len(found) > limit else None

    def first(self, found: list[M], limit: int) -> list[M]:
        if len(found) > limit:
            self.note(f"The list was cut at {limit}. Raise --limit to see older ones.")
        return found[:limit]


def _flags(parameters: Sequence[Any], args: Sequence[str]) -> dict[str, str]:
    """What the user calls each parameter. Name a parameter after its field, and refusals name its flag."""
    typed = {str(argument).partition("=")[0] for argument in args}
    flags = {}
    for parameter in parameters:
        flag = next(filter(typed.__contains__, parameter.opts), parameter.opts[0])
        flags[parameter.name] = flag if flag.startswith("-") else parameter.metavar or flag.upper()
    return flags


def given(**fields: Any) -> dict[str, Any]:
    """The fields whose options were typed."""
    return {name: value for name, value in fields.items() if value is not None}
