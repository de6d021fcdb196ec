"""A schedule's `output_schema`. Users write it, so nothing that it refers to is ever fetched."""

from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry

from horus.core.errors import ValidationError
from horus.core.text import cut


def check(schema: Any) -> None:
    if not isinstance(schema, dict):
        raise ValidationError("Give a JSON Schema, as an object.")
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValidationError(
            f"It is not a JSON Schema: at {error.json_path}, {cut(error.message, 300)}."
        ) from None
    for reference in _references(schema):
        if reference.removeprefix("#/$defs/") not in schema.get("$defs", {}):
            raise ValidationError(
                f"A $ref must name one of the schema's own $defs, not {cut(reference, 100)}."
            )


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _references(item)


def fault(schema: Any, value: Any) -> str | None:
    """What is most wrong with the value, if anything is."""
    error = best_match(Draft202012Validator(schema, registry=Registry()).iter_errors(value))
    return f"At {error.json_path}: {cut(error.message, 1000)}" if error else None
