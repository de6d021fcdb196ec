import os
from typing import Annotated

from django.core.management import CommandError
from typer import Argument, Option

from horus.core.cli import commands
from schedules.files.applying import apply
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.files.reading import content_of, document


class Command(commands.DataCommand):
    help = "Make agents and schedules match a YAML file, whole or not at all, and show what changed."

    def handle(
        self,
        file: Annotated[str, Argument(metavar="FILE", help="The file, or - for stdin.")],
        dry_run: Annotated[bool, Option("--dry-run", help="Show the changes, and keep none.")] = False,
        prune: Annotated[
            bool, Option("--prune", help="Delete what the file once made and no longer holds.")
        ] = False,
        adopt: Annotated[
            bool, Option("--adopt", help="Count what it holds, but did not make, as made by it.")
        ] = False,
    ) -> None:
        try:
            data = content_of(file)
            with Bar() as bar:
                wanted = document.read(data, _label(file), bar)
                report = apply.apply(wanted, bar, dry_run=dry_run, prune=prune, adopt=adopt)
        except FileError as error:
            raise CommandError(f"{'stdin' if file == '-' else file}: {error}") from None
        outcome = "Dry run, nothing was kept" if dry_run else "Applied"
        self.say("\n".join([*report.lines, f"{outcome}: {report.summary()}."]))
        for note in report.notes():
            self.note(note)


def _label(file: str) -> str:
    """Unrelated pipes share names such as /dev/fd/63, and must not prune each other's schedules."""
    path = os.path.abspath(file)  # noqa: PTH100 - a symbolic link may point elsewhere at each deploy
    return "" if file == "-" or path.startswith(("/dev/", "/proc/")) else path
