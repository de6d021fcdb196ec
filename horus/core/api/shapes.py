"""The base of the shapes that lists are made of."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter
from typing import Any

from rest_framework import serializers

from horus.core import clock

Step = Callable[[Any], Any]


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
