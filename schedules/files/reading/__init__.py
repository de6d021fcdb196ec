"""From a file's bytes to checked entries."""

import sys
from contextlib import nullcontext
from pathlib import Path

from schedules.files.errors import FileError

MAX_BYTES = 32 * 1024 * 1024


def content_of(file: str) -> bytes:
    """A file that a command was given, or standard input for -."""
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise FileError(f"{error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise FileError(f"It is larger than {MAX_BYTES // 1024**2} MB.")
    return content
