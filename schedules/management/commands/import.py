import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated

from django.core.management import CommandError
from django_typer.management import command
from typer import Argument, Option

from horus.core.cli import commands
from schedules.files.errors import FileError
from schedules.files.reading import content_of
from schedules.importers import crontab
from schedules.importers.report import Report, Unusable
from schedules.triggers.clock.cron import CronError, zone

File = Annotated[str, Argument(metavar="FILE", help="The file to read, or - for standard input.")]


class Command(commands.Command):
    help = "Turn a crontab or django-celery-beat's jobs into a file for horus apply. Needs no database."

    @command(name="crontab", help="Print a crontab's jobs as disabled schedules.")
    def from_crontab(
        self,
        file: File,
        timezone: Annotated[
            str | None, Option(metavar="ZONE", help="The zone of cron's machine, for jobs with no CRON_TZ.")
        ] = None,
        system: Annotated[
            bool | None,
            Option(help="Whether a user comes before each command, as in /etc/crontab and /etc/cron.d."),
        ] = None,
        user: Annotated[
            str | None, Option(metavar="NAME", help="The crontab's owner, as whom its commands must run.")
        ] = None,
    ) -> None:
        path = Path(file).absolute()
        system_path = path.parts[-2:] == ("etc", "crontab") or path.parent.name == "cron.d"
        if system and user:
            raise CommandError("--user: A system crontab names the user on each line.")
        convert = partial(
            crontab.convert, timezone=timezone, system=system, user=user, system_path=system_path and not user
        )
        self._print(file, timezone, convert)

    @command(
        name="celery-beat", help="Print the jobs in 'dumpdata django_celery_beat' as disabled schedules."
    )
    def from_celery_beat(
        self,
        file: File,
        timezone: Annotated[
            str | None, Option(metavar="ZONE", help="The zone of whatever has none in the dump.")
        ] = None,
        queue: Annotated[
            str | None,
            Option(metavar="NAME", help="The queue of tasks that name none. The default is celery."),
        ] = None,
    ) -> None:
        # It loads Celery, which the other subcommand does without.
        from schedules.importers import celery_beat

        now = datetime.now(UTC)
        self._print(file, timezone, lambda data: celery_beat.convert(data, timezone, queue=queue, now=now))

    def _print(self, file: str, timezone: str | None, convert: Callable[[bytes], Report]) -> None:
        source = "Standard input" if file == "-" else file
        try:
            if timezone is not None:
                zone(timezone)
            report = convert(content_of(file))
        except CronError as error:
            raise CommandError(f"--timezone: {error}") from None
        except (FileError, Unusable) as error:
            raise CommandError(f"{source}: {error}") from None
        for note in report.notes:
            self.note(note)
        if not report.schedules:
            raise CommandError(f"{source}: It has no jobs{' that can be imported' * bool(report.left_out)}.")
        # Not through `say`, which would replace characters. The file is UTF-8, whatever the locale.
        sys.stdout.buffer.write(report.as_yaml().encode())
        count = len(report.schedules)
        self.note(
            f"Imported {count:,} of {count + report.left_out:,} jobs, disabled. "
            "Run 'horus apply' on the output, stop the old scheduler, and run 'horus schedule enable --all'."
        )
