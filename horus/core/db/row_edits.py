"""Editing a row that someone else may be editing too."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model

from horus.core.errors import NotFound


def lock_and_reread(row: Model) -> None:
    """Bring the instance up to date, and keep other editors out until the transaction ends."""
    try:
        row.refresh_from_db(from_queryset=type(row)._base_manager.select_for_update(no_key=True))
    except ObjectDoesNotExist:
        raise NotFound(f"The {row._meta.verbose_name} {row} has been deleted.") from None


def save_fields(row: Model, fields: Mapping[str, Any]) -> None:
    """Insert a new row. Of a stored one, write only these fields and the time of its last change."""
    for name, value in fields.items():
        setattr(row, name, value)
    stamps = [field.name for field in row._meta.fields if getattr(field, "auto_now", False)]
    row.save(update_fields=None if row._state.adding else [*fields, *stamps])
