"""A schedule's `output_schema`. Users write it, so it can neither fetch anything nor hang a worker."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import pydantic_core
from jsonschema import Draft202012Validator, SchemaError, exceptions, validators
from referencing import Registry

from horus.core.errors import ValidationError
from horus.core.text import cut

# Each would bring back Python's own regular expressions, or a reference to elsewhere.
_UNSUPPORTED = ("patternProperties", "$dynamicRef", "$schema")
_NAMES, _DATA = ("properties", "dependentSchemas", "$defs"), ("const", "enum", "default", "examples")
# A few lines of references can stand for billions of checks.
MAX_CHECKS = 50_000
TOO_COMPLEX = f"It takes over {MAX_CHECKS:,} checks to apply the schema, or it refers to itself without end."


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
    if fault(schema, None) == TOO_COMPLEX:
        raise ValidationError(TOO_COMPLEX)


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """What is most wrong with the value, if anything is."""
    checks = count()

    def counted(keyword: Callable[..., Any]) -> Callable[..., Any]:
        def apply(*arguments: Any) -> Any:
            if next(checks) > MAX_CHECKS:
                raise RecursionError
            return keyword(*arguments)

        return apply

    keywords = Draft202012Validator.VALIDATORS | {"pattern": _match}
    bounded = validators.extend(
        Draft202012Validator, {name: counted(each) for name, each in keywords.items()}
    )  # type: ignore[no-untyped-call]
    try:
        error = exceptions.best_match(
            bounded(_without_dialect(schema), registry=Registry()).iter_errors(value)
        )
    except RecursionError:
        return TOO_COMPLEX
    return f"At {error.json_path}: {cut(error.message, 1000)}" if error else None


def _without_dialect(schema: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in schema.items() if key != "$schema"}


def _keywords(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
        value = [
            list(item.values()) if key in _NAMES and isinstance(item, dict) else item
            for key, item in value.items()
            if key not in _DATA
        ]
    if isinstance(value, list):
        for item in value:
            yield from _keywords(item)


def _matcher(pattern: str) -> pydantic_core.SchemaValidator:
    """Rust's engine takes linear time, where Python's can take for ever and holds the interpreter."""
    return pydantic_core.SchemaValidator(pydantic_core.core_schema.str_schema(pattern=pattern))


def _match(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[exceptions.ValidationError]:
    if isinstance(value, str) and not _matcher(pattern).isinstance_python(value):
        yield exceptions.ValidationError(f"{value!r} does not match {pattern!r}")
