"""The base of the shapes that lists are made of."""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

from rest_framework import serializers

from horus.core import clock
from horus.core.inputs import AnyField, value_type

Step = Callable[[Any], Any]

_SHOWN_AS: dict[type, type[AnyField]] = {
    bool: serializers.BooleanField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    str: serializers.CharField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
}


def shown_as(given: AnyField) -> AnyField:
    """The field that shows what an input's field has stored. Its bounds are left out: old rows may differ."""
    options: dict[str, Any] = {"allow_null": given.allow_null, "help_text": given.help_text}
    if isinstance(given, serializers.ListField):
        return serializers.ListField(child=shown_as(given.child), **options)
    kind = dict if isinstance(given, serializers.Serializer) else value_type(given)
    return _SHOWN_AS.get(kind, serializers.JSONField)(**options)


class Shape(serializers.Serializer[Any]):
    """Shows objects' attributes. DRF's general way of finding each one is most of a page's time."""

    @cached_property
    def _steps(self) -> list[tuple[str, Step, Step]]:
        return [
            (
                name,
                _getter(field.source_attrs),
                clock.iso if isinstance(field, serializers.DateTimeField) else field.to_representation,
            )
            for name, field in self.fields.items()
        ]

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return {
            name: None if (value := get(instance)) is None else show(value) for name, get, show in self._steps
        }


def _getter(path: list[str]) -> Step:
    if len(path) == 1:
        return attrgetter(path[0])

    def follow(value: Any) -> Any:
        for name in path:
            value = None if value is None else getattr(value, name)
        return value

    return follow
