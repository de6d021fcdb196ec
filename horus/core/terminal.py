"""What commands print. Users' and models' text is never taken for markup or control codes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from rest_framework.utils.encoders import JSONEncoder
from rich.cells import cell_len
from typer import Option

from horus.core.text import one_line, printable

AsJson = Annotated[bool, Option("--json", help="Print JSON, in the API's shape.")]


def as_json(value: Any) -> str:
    return json.dumps(value, cls=JSONEncoder, indent=2)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Aligned columns that are never wrapped or cut, so that ids can be copied and lines piped."""
    lines = [
        [heading.upper() for heading in headings],
        *([one_line(_text(cell)) for cell in row] for row in rows),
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
        name: printable(_text(value)) for name, value in fields.items() if value not in (None, "", [], {})
    }
    width = max(map(len, shown), default=0) + 2
    return "\n".join(
        name.ljust(width) + text.replace("\n", "\n" + " " * width) for name, text in shown.items()
    )


def _text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        json.dumps(value, cls=JSONEncoder, ensure_ascii=False)
        if isinstance(value, dict | list)
        else str(value)
    )
