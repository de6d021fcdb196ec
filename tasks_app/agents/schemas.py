"""A schedule's `output_schema`. Users write it, so it can neither fetch anything nor hang a worker."""

from collections.abc import Iterator
from typing import Any

import pydantic_core
from jsonschema import Draft202012Validator, SchemaError, exceptions, validators
from referencing import Registry

from horus.core.errors import ValidationError
from horus.core.text import cut

# Each would bring back Python's own regular expressions, or a reference to elsewhere.
_UNSUPPORTED = ("patternProperties", "$dynamicRef", "$schema")


def check(schema: Any) -> None:
    if not isinstance(schema, dict):
        raise ValidationError("Give a JSON Schema, as an object.")
    try:
        Draft202012Validator.check_schema(schema)
        for keyword, value in _keywords(_without_dialect(schema)):
            if keyword in _UNSUPPORTED:
                raise ValidationError(f"{keyword} is not supported here.")
            if keyword == "pattern" and isinstance(value, str):
                _matcher(value)
            is_reference = keyword == "$ref" and isinstance(value, str)
            if is_reference and value not in [f"#/$defs/{name}" for name in schema.get("$defs", ())]:
                raise ValidationError(f"A $ref must name one of the schema's $defs, not {cut(value, 100)}.")
    except SchemaError as error:
        raise ValidationError(
            f"It is not a JSON Schema: at {error.json_path}, {cut(error.message, 300)}."
        ) from None
    except pydantic_core.SchemaError:
        raise ValidationError("A pattern may use neither look-around nor back-references.") from None


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """What is most wrong with the value, if anything is."""
    error = exceptions.best_match(
        _Validator(_without_dialect(schema), registry=Registry()).iter_errors(value)
    )
    return f"At {error.json_path}: {cut(error.message, 1000)}" if error else None


def _without_dialect(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != "$schema"}


def _keywords(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keywords(item)


def _matcher(pattern: str) -> pydantic_core.SchemaValidator:
    """Rust's engine takes linear time, where Python's can take for ever and holds the interpreter."""
    return pydantic_core.SchemaValidator(pydantic_core.core_schema.str_schema(pattern=pattern))


def _match(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[exceptions.ValidationError]:
    if isinstance(value, str) and not _matcher(pattern).isinstance_python(value):
        yield exceptions.ValidationError(f"{value!r} does not match {pattern!r}")


_Validator = validators.extend(Draft202012Validator, {"pattern": _match})  # type: ignore[no-untyped-call]
