"""What commands print. Users' and models' text is never taken for markup or control codes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any
from urllib.parse import urlencode

from rest_framework.utils.encoders import JSONEncoder
from rich.cells import cell_len
from typer import Option

from horus.core.links import link
from horus.core.text import one_line, printable

AsJson = Annotated[bool, Option("--json", help="Print JSON, in the API's shape.")]
Limit = Annotated[
    int, Option(min=1, max=1_000_000, metavar="N", help="Show at most this many, newest first.")
]
DEFAULT_LIMIT = 100


def next_page(path: str, cursor: Any, **query: Any) -> str | None:
    """Where the API continues a list that was cut."""
    chosen = {name: value for name, value in query.items() if value not in (None, False)}
    return link(f"{path}?{urlencode({**chosen, 'cursor': cursor})}") if cursor else None


def when(moment: datetime | str | None, zone: tzinfo = UTC) -> str | None:
    """A time, or the API's spelling of one, for a person to read."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    return moment.astimezone(zone).strftime("%a %Y-%m-%d %H:%M:%S %Z") if moment else None


def duration(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


def brief(value: Any, width: int = 100) -> str:
    """The start of a value, for a table's cell."""
    text = one_line(as_text(value))
    return text if len(text) <= width else f"{text[: width - 1]}…"


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns that are never wrapped or cut, so that ids can be copied and lines piped."""
    lines = [
        [heading.upper() for heading in headings],
        *([one_line(as_text(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = (
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        for line in lines
    )
    return "\n".join("  ".join(cells).rstrip() for cells in padded)


def details(fields: Mapping[str, Any]) -> str:
    """A name and a value on each line. Fields without a value are left out."""
    shown = {
        name: printable(as_text(value)) for name, value in fields.items() if value not in (None, "", [], {})
    }
    width = max(map(len, shown), default=0) + 2
    return "\n".join(
        name.ljust(width) + text.replace("\n", "\n" + " " * width) for name, text in shown.items()
    )


def as_text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        json.dumps(value, cls=JSONEncoder, ensure_ascii=False)
        if isinstance(value, dict | list)
        else str(value)
    )
