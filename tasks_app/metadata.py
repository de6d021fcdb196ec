"""A caller's own labels on schedules and one-offs: the field, and the filter on lists."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from django.db.models import F, Lookup, Model, QuerySet
from django.http import QueryDict
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

from horus.core.errors import ValidationError
from horus.core.inputs import Input, Name, Text
from horus.core.text import cut, one_line

M = TypeVar("M", bound=Model)

MOST_PAIRS = 20
LONGEST_KEY = 100
LONGEST_VALUE = 500
PREFIX = "metadata."

# OpenAPI has no pattern for a parameter's name, so the description has to say it.
PARAMETER = OpenApiParameter(
    f"{PREFIX}KEY", str, description="Put a key in the place of KEY. All the pairs that are given must match."
)


def read_pairs(items: list[str]) -> dict[str, str]:
    """For a repeatable option."""
    pairs: dict[str, str] = {}
    for item in filter(None, items):
        key, equals, value = item.partition("=")
        if not equals:
            raise ValueError("Write it as KEY=VALUE.")
        if key in pairs:
            raise ValueError(f"{key} is given twice.")
        pairs[key] = value
    return pairs


def as_lines(pairs: Mapping[str, str]) -> str:
    """For a person to read."""
    return "\n".join(f"{key}={one_line(value)}" for key, value in sorted(pairs.items()))


class Metadata(serializers.DictField):
    def __init__(self, **options: Any) -> None:
        value = Text(allow_blank=True, trim_whitespace=False, max_length=LONGEST_VALUE)
        super().__init__(child=value, **options)
        self.style = {"value": "KEY=VALUE", "read": read_pairs, **self.style}

    def validate_empty_values(self, data: Any) -> tuple[bool, Any]:
        return super().validate_empty_values({} if data is None else data)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, dict):
            if len(data) > MOST_PAIRS:
                raise ValidationError(f"Give at most {MOST_PAIRS} pairs.")
            for key in data:
                _check_key(key)
        return super().to_internal_value(data)


def _check_key(key: Any) -> None:
    try:
        is_usable = Name(LONGEST_KEY).run_validation(key) == key and "=" not in key
    except ValidationError:
        is_usable = False
    if not is_usable:
        raise ValidationError(
            f"The key {cut(ascii(key), 120)} must be 1 to {LONGEST_KEY} characters of text, "
            "without =, control characters or spaces at its ends."
        )


class _Filter(Input):
    metadata = Metadata()


class _HasPair(Lookup):  # type: ignore[type-arg]
    """Django's key lookups take the key "1" for an index and, on SQLite, the text "true" for a boolean."""

    prepare_rhs = False

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return f"{self.process_lhs(compiler, connection)[0]} @> %s::jsonb", [json.dumps(dict([self.rhs]))]

    def as_sqlite(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        column = self.process_lhs(compiler, connection)[0]
        return f"EXISTS (SELECT 1 FROM json_each({column}) WHERE key = %s AND value = %s)", list(self.rhs)


def having(rows: QuerySet[M], pairs: Mapping[str, str]) -> QuerySet[M]:
    """Those of the schedules, tasks or runs whose job has every one of the pairs."""
    checked = _Filter.check({"metadata": dict(pairs)})["metadata"]
    return rows.filter(*(_HasPair(F("job__metadata"), pair) for pair in checked.items()))


def in_query(query: QueryDict) -> dict[str, str]:
    pairs = {}
    for name, values in query.lists():
        if name.startswith(PREFIX):
            if len(set(values)) > 1:
                raise ValidationError({"metadata": "Give one value for each key."})
            pairs[name.removeprefix(PREFIX)] = values[0]
    return pairs


def as_query(pairs: Mapping[str, str]) -> dict[str, str]:
    return {PREFIX + key: value for key, value in pairs.items()}
