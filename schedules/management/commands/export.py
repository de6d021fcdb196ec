import sys
from typing import Annotated

from typer import Option

from horus.accounts import operations as accounts
from horus.core.cli import commands
from horus.core.db import storage
from schedules.files.exporting import Export
from schedules.files.schema import json_schema


class Command(commands.Command):
    help = "Print agents and schedules as a file for horus apply, with variables in place of secrets."

    def handle(
        self,
        owner: Annotated[
            str | None, Option(metavar="NAME", help="Only this account's schedules, and their agents.")
        ] = None,
        schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of such files.")] = False,
    ) -> None:
        if schema:
            self.say_json(json_schema())
            return
        storage.require_schema()
        export = Export(None if owner is None else accounts.named(owner))
        # The file is UTF-8, whatever the locale.
        sys.stdout.buffer.write(export.text.encode())
        if export.variables:
            self.note("Secrets were left out. The top of the file lists the variables that stand for them.")
