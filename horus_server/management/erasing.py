"""What `horus account delete` and `horus tenant delete` share."""

from typing import Annotated

from typer import Option

from horus.accounts.models import Erasure
from horus.core.cli.commands import Command
from schedules.erasure import eraser

NoWait = Annotated[bool, Option("--no-wait", help="Print the erasure's id, and leave the rest to beat.")]


def carry_out(command: Command, erasure: Erasure, what: str, no_wait: bool) -> None:
    if no_wait:
        command.say(str(erasure.pk))
        return
    command.note(f"Stopped the work of {what}. If this is cut off, beat finishes the erasure.")
    eraser.finish(erasure)
    command.say(f"Erased {what}.")
