"""The JSON Schema of a file, for editors and linters. It is derived from the inputs that check one."""

from typing import Any

from rest_framework import serializers

from horus.core.inputs import Input, value_type
from schedules.files.reading.document import LabelInput, OwnedScheduleInput
from tasks_app.targets.agent.profiles import AgentInput, FallbackInput

_TYPES = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def json_schema() -> dict[str, Any]:
    lists = {"agents": AgentInput(), "schedules": OwnedScheduleInput()}
    top = _of_input(LabelInput())
    top["properties"] |= {
        key: {"type": ["array", "null"], "items": _of_input(entry)} for key, entry in lists.items()
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Agents and schedules for horus apply",
        **top,
        "patternProperties": {"^x-": {}},
        "anyOf": [{"required": [key]} for key in lists],
        "definitions": {"variable": {"type": "string", "pattern": r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"}},
    }


def _of_input(checker: Input) -> dict[str, Any]:
    """Fields' other names are left out, so that an editor offers one name for each."""
    return {
        "type": ["object", "string"] if isinstance(checker, FallbackInput) else "object",
        "properties": {name: _of_field(field) for name, field in checker.fields.items()},
        "required": [name for name, field in checker.fields.items() if field.required],
        "additionalProperties": False,
    }


def _of_field(field: Any) -> dict[str, Any]:
    if isinstance(field, Input):
        return _of_input(field)
    described = {"description": str(field.help_text)} if field.help_text else {}
    if isinstance(field, serializers.JSONField):
        return described
    kind = _TYPES.get(value_type(field), "string")
    rule: dict[str, Any] = {"type": [kind, "null"] if field.allow_null else kind}
    if kind in ("array", "object"):
        rule["items" if kind == "array" else "additionalProperties"] = _of_field(field.child)
    if isinstance(field, serializers.ChoiceField):
        rule["enum"] = [*map(str, field.choices), *([None] if field.allow_null else [])]
    bounds = {"min_value": "minimum", "max_value": "maximum"}
    for bound, word in (bounds | {"max_length": "maxItems" if kind == "array" else "maxLength"}).items():
        if (value := getattr(field, bound, None)) is not None:
            rule[word] = int(value)
    if kind in ("boolean", "integer", "number") or "enum" in rule:
        rule = {"anyOf": [rule, {"$ref": "#/definitions/variable"}]}
    return described | rule
