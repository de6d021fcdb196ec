"""The option by which lists are filtered on metadata."""

from typing import Annotated

from typer import Option

from horus.core.errors import ValidationError
from tasks_app.metadata import read_pairs

MetadataFilter = Annotated[
    list[str] | None, Option("--metadata", metavar="KEY=VALUE", help="Only those with this pair. Repeatable.")
]


def wanted_pairs(typed: list[str] | None) -> dict[str, str]:
    try:
        return read_pairs(typed or [])
    except ValueError as error:
        raise ValidationError({"metadata": str(error)}) from None
