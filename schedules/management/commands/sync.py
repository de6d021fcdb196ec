from typing import Annotated

from django.core.management import CommandError
from typer import Option

from horus.core.cli import commands
from schedules.files import syncing
from schedules.files.errors import FileError
from schedules.files.progress import Bar


class Command(commands.DataCommand):
    help = "Make the schedules that are declared with @horus.task, all or none, and show what changed."

    def handle(
        self,
        dry_run: Annotated[bool, Option("--dry-run", help="Show the changes, and keep none.")] = False,
        prune: Annotated[
            bool, Option("--prune", help="Delete what a sync once made and is no longer declared.")
        ] = False,
        adopt: Annotated[
            bool, Option("--adopt", help="Count what is declared, but was made otherwise, as made by a sync.")
        ] = False,
    ) -> None:
        try:
            with Bar() as bar:
                report = syncing.sync(bar, dry_run=dry_run, prune=prune, adopt=adopt)
        except FileError as error:
            raise CommandError(str(error)) from None
        outcome = "Dry run, nothing was kept" if dry_run else "Synced"
        self.say("\n".join([*report.lines, f"{outcome}: {report.summary()}."]))
        for note in report.notes():
            self.note(note)
