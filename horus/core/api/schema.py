"""Tells OpenAPI about the errors that any route may answer with."""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction
from rest_framework import serializers

from horus.core.inputs import Input

_ERRORS = {
    "400": "The input is wrong; `errors` says how, by field.",
    "401": "The key is missing, unknown or revoked.",
    "403": "The caller may not do this.",
    "404": "It does not exist, or belongs to someone else.",
    "429": "Too many requests; `Retry-After` says how long to wait.",
    "503": "The database is unavailable.",
}
_WRITE_ERRORS = {
    "409": "Its present state does not allow this.",
    "413": "The body is larger than 1 MB.",
    "415": "The body is not JSON.",
}


class ErrorSerializer(serializers.Serializer[Any]):
    detail = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        # A class attribute of this name would hide the serializer's own.
        by_field = serializers.DictField(
            child=serializers.ListField(child=serializers.CharField()), required=False
        )
        return {**super().get_fields(), "errors": by_field}


class Schema(AutoSchema):
    def _get_response_bodies(self, direction: Direction = "response") -> dict[str, Any]:
        errors = _ERRORS if self.method == "GET" else _ERRORS | _WRITE_ERRORS
        content = {"application/json": {"schema": self.resolve_serializer(ErrorSerializer, "response").ref}}
        common = {status: {"description": text, "content": content} for status, text in errors.items()}
        return dict(sorted((common | super()._get_response_bodies(direction)).items()))

    def _map_basic_serializer(self, serializer: Any, direction: Direction) -> Any:
        schema = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if isinstance(serializer, Input) and direction == "request":
            for alias, name in serializer.aliases.items():
                schema["properties"][alias] = {
                    **schema["properties"][name],
                    "description": f"Means `{name}`.",
                }
            for name in sorted(set(serializer.aliases.values()) & set(schema.get("required", ()))):
                names = [name, *(alias for alias, meant in serializer.aliases.items() if meant == name)]
                schema["required"].remove(name)
                schema.setdefault("allOf", []).append({"anyOf": [{"required": [one]} for one in names]})
            if not schema.get("required"):
                schema.pop("required", None)
            schema["additionalProperties"] = False
        return schema
