"""Finds every encrypted column, tells which keys its values need, and brings them under the first key."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from django.apps import apps
from django.db import transaction
from django.db.models import JSONField, Model, TextField
from django.db.models.functions import Cast

from horus.core import encryption
from horus.core.db import bulk
from horus.core.db.encrypted_fields import Encrypted, encrypted_fields

BATCH = 200
NAMED = 5


class Column(NamedTuple):
    """Of one row: what is stored, and what the keys at hand make of it."""

    field: Encrypted
    stored: Any

    @property
    def missing_keys(self) -> set[str]:
        return encryption.key_ids_in(self.field.decrypt(self.stored))

    @property
    def is_stale(self) -> bool:
        """Whether saving it would encrypt some of it, or encrypt that under another key."""
        if not (keys := self.field.keys()):
            return False
        older = encryption.key_ids_in(self.stored) - {encryption.key_id(keys[0])}
        return bool(older and older - self.missing_keys) or self.field.encrypt(self.stored) != self.stored


class Survey(NamedTuple):
    stale: int
    # For each key that is not at hand, the rows that need it.
    missing: dict[str, list[tuple[type[Model], Any]]]

    @property
    def explanation(self) -> str:
        return " ".join(
            f"Rows that cannot be decrypted: {len(rows):,}, such as {', '.join(_titles(rows[:NAMED]))}. "
            f"{encryption.why_unreadable(id)}"
            for id, rows in sorted(self.missing.items())
        )


def _titles(rows: Sequence[tuple[type[Model], Any]]) -> Iterator[str]:
    for model, key in rows:
        row = model._base_manager.filter(pk=key).first()
        yield f"the {model._meta.verbose_name} {encryption.shown(str(row or key))}"


def models() -> list[type[Model]]:
    return [model for model in apps.get_models() if encrypted_fields(model)]


def survey() -> Survey:
    stale, missing = 0, defaultdict(list)
    for model in models():
        for batch in _batches(model):
            for key, columns in batch.items():
                stale += any(column.is_stale for column in columns)
                for id in {id for column in columns for id in column.missing_keys}:
                    missing[id].append((model, key))
    return Survey(stale, dict(missing))


def reencrypt(model: type[Model]) -> int:
    """Returns how many rows were written. What no key opens stays as it is."""
    written = 0
    for batch in _batches(model):
        stale = [key for key, columns in batch.items() if any(column.is_stale for column in columns)]
        done = _rewrite(model, stale, wait=False) if stale else set()
        # It waits for a row only while it holds no other, so it cannot be part of a deadlock.
        for key in set(stale) - done:
            done |= _rewrite(model, [key], wait=True)
        written += len(done)
    return written


@transaction.atomic
def _rewrite(model: type[Model], keys: Sequence[Any], *, wait: bool) -> set[Any]:
    """The values are read again under the lock, so an edit since the search is kept."""
    key = model._meta.pk.attname
    locked = model._base_manager.filter(pk__in=keys).select_for_update(no_key=True, skip_locked=not wait)
    rows = list(locked.values(key, *(field.attname for field in encrypted_fields(model))))
    bulk.update(model, rows)
    return {row[key] for row in rows}


def _batches(model: type[Model]) -> Iterator[dict[Any, list[Column]]]:
    fields = encrypted_fields(model)
    # A cast passes by the field, and so by its decryption.
    stored = (Cast(field.attname, TextField()) for field in fields)
    rows = later = model._base_manager.order_by("pk").values_list("pk", *stored)
    while batch := list(later[:BATCH]):
        yield {
            key: [
                Column(field, json.loads(text) if isinstance(field, JSONField) else text)
                for field, text in zip(fields, texts, strict=True)
                if text
            ]
            for key, *texts in batch
        }
        later = rows.filter(pk__gt=batch[-1][0])
