"""A schedule's `output_schema`. Users write it, so it can neither fetch anything nor hang a worker."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pydantic_core
from jsonschema import Draft202012Validator, exceptions

from horus.core.errors import ValidationError
from horus.core.text import cut
from tasks_app.targets.agent.output_schema import patterns as schema_patterns
from tasks_app.targets.agent.output_schema.validator import Budget, OverBudget, errors, without_dialect

# Each would bring back Python's own regular expressions, or a reference to elsewhere.
_UNSUPPORTED = ("patternProperties", "$dynamicRef", "$schema")
_NAMES, _DATA = ("properties", "dependentSchemas", "$defs"), ("const", "enum", "default", "examples")
# A few lines of references can stand for billions of checks.
MAX_CHECKS = 50_000
MAX_APPLY_SECONDS = 2
MAX_SAVE_SECONDS = 1
TOO_COMPLEX = (
    f"It takes over {MAX_CHECKS:,} checks or too much time to apply the schema, "
    "or it refers to itself without end."
)
TOO_LARGE = f"It takes over {MAX_SAVE_SECONDS} s to check the schema. Use a smaller one."
HEAVY_PATTERNS = (
    "The schema's patterns are too large with their repeats written out. "
    "Use maxLength instead of a count such as {1,200}, or [A-Za-z0-9_] instead of \\w."
)


def check(schema: Any) -> None:
    if not isinstance(schema, dict):
        raise ValidationError("Give a JSON Schema, as an object.")
    budget = Budget(MAX_SAVE_SECONDS)
    try:
        if error := next(errors(Draft202012Validator.META_SCHEMA, schema, budget), None):
            raise ValidationError(
                f"It is not a JSON Schema: at {error.json_path}, {cut(error.message, 300)}."
            )
        _check_keywords(schema)
        _check_patterns(_patterns(schema), budget)
    except (OverBudget, RecursionError):
        raise ValidationError(TOO_LARGE) from None
    if fault(schema, None) == TOO_COMPLEX:
        raise ValidationError(TOO_COMPLEX)


def fault(schema: dict[str, Any], value: Any) -> str | None:
    """What is most wrong with the value, if anything is."""
    # A stored schema may have been saved under other limits.
    if _too_heavy(_patterns(schema)):
        return HEAVY_PATTERNS
    try:
        error = exceptions.best_match(errors(schema, value, Budget(MAX_APPLY_SECONDS, MAX_CHECKS)))
    except (OverBudget, RecursionError):
        return TOO_COMPLEX
    return f"At {error.json_path}: {error.message}" if error else None


def _check_keywords(schema: dict[str, Any]) -> None:
    # Escaped as in a JSON Pointer: a bare slash would lead into a part that is not looked at here.
    references = {"#/$defs/" + name.replace("~", "~0").replace("/", "~1") for name in schema.get("$defs", ())}
    for keyword, value in _keywords(without_dialect(schema)):
        if keyword in _UNSUPPORTED:
            raise ValidationError(f"{keyword} is not supported here.")
        if keyword == "$ref" and isinstance(value, str) and unquote(value) not in references:
            raise ValidationError(f"A $ref must name one of the schema's $defs, not {cut(value, 100)}.")


def _check_patterns(patterns: set[str], budget: Budget) -> None:
    if _too_heavy(patterns):
        raise ValidationError(HEAVY_PATTERNS)
    for pattern in sorted(patterns):
        budget.spend()
        try:
            schema_patterns.matcher(pattern)
        except pydantic_core.SchemaError as error:
            cause = str(error).rpartition("error: ")[2].rpartition("Error: ")[2].rstrip(".")
            raise ValidationError(
                f"The pattern {cut(pattern, 100)} cannot be used: {cut(cause, 200)}."
            ) from None


def _patterns(schema: dict[str, Any]) -> set[str]:
    return {value for keyword, value in _keywords(schema) if keyword == "pattern" and isinstance(value, str)}


def _too_heavy(patterns: set[str]) -> bool:
    return sum(map(schema_patterns.weight, patterns)) > schema_patterns.MAX_TOTAL_WEIGHT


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
