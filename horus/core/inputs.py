"""The base of everything that validates input, whichever way it came in."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeAlias, TypedDict, Unpack

from rest_framework import serializers

from horus.core.errors import ValidationError
from horus.core.text import MAX_DEPTH, UNSTORABLE, clean, cut
from horus.core.zones import zone

AnyField: TypeAlias = "serializers.Field[Any, Any, Any, Any]"

_VALUE_TYPES = {
    serializers.BooleanField: bool,
    serializers.IntegerField: int,
    serializers.DecimalField: float,
    serializers.FloatField: float,
    serializers.CharField: str,
    serializers.ChoiceField: str,
    serializers.DateTimeField: datetime,
    serializers.ListField: list,
    serializers.DictField: dict,
    serializers.JSONField: object,
    serializers.Serializer: object,
}


class Style(TypedDict, total=False):
    # For the command line: what --help calls the value, a sentence to add there, and how it is read.
    value: str
    hint: str
    read: Callable[[Any], Any]
    # Hides the secrets in a value. It is also given the row's other values.
    mask: Callable[[Any, Mapping[str, Any]], Any]


def option(
    heading: str, help: str, *flags: str, required: bool = False, **style: Unpack[Style]
) -> dict[str, Any]:
    """A field's keywords for what people are shown. `flags` replace the one that follows from its name."""
    return {"required": required, "help_text": help, "style": {"heading": heading, "flags": flags, **style}}


def value_type(field: AnyField) -> type:
    """What callers give for a field and are shown of it. `object` is any JSON."""
    (kind,) = (kind for base, kind in _VALUE_TYPES.items() if isinstance(field, base))
    return kind


def stem(name: str) -> str:
    """A field's name without its unit."""
    return name.removesuffix("_secs").removesuffix("_usd")


class Input(serializers.Serializer[Any]):
    """Refuses unknown fields and values that cannot be stored, and accepts the fields' other names."""

    aliases: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def check(cls, data: Any, *, partial: bool = False, **context: Any) -> dict[str, Any]:
        serializer = cls(data=data, partial=partial, context=context)
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValidationError({"non_field_errors": ["Expected a JSON object."]})
        named: dict[str, Any] = {}
        errors: dict[str, Any] = {}
        for key, value in data.items():
            name = self.aliases.get(key, key)
            if name not in self.fields:
                errors[clean(cut(str(key), 100))] = ["Unknown field."]
            elif problem := _unstorable(value, depth=1):
                errors[name] = [problem]
            elif named.setdefault(name, value) != value:
                errors[name] = ["Given twice, under two of its names, with different values."]
        if errors:
            raise ValidationError(errors)
        return super().to_internal_value(named)


def _unstorable(value: Any, depth: int) -> str | None:
    if isinstance(value, str):
        return "NUL and lone surrogates are not allowed." if UNSTORABLE.search(value) else None
    if isinstance(value, float):
        return None if math.isfinite(value) else "Numbers must be finite."
    if not isinstance(value, dict | list | tuple):
        return None
    if depth >= MAX_DEPTH:
        return f"JSON may be nested at most {MAX_DEPTH} deep."
    items = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (_unstorable(item, depth + 1) for item in items)), None)


class Text(serializers.CharField):
    """A string and nothing else: DRF's own field would turn a number into one."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        text = super().to_internal_value(data)
        # DRF would check the length only after a subclass had parsed all of the text.
        if self.max_length is not None and len(text) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return text


class Name(Text):
    def __init__(self, max_length: int = 200, **options: Any) -> None:
        super().__init__(max_length=max_length, **options)

    def to_internal_value(self, data: Any) -> str:
        name = super().to_internal_value(data)
        if any(character < " " or "\x7f" <= character <= "\x9f" for character in name):
            raise ValidationError("Line breaks and other control characters are not allowed.")
        return name


class Whole(serializers.IntegerField):
    def to_internal_value(self, data: Any) -> int:
        if isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, str | bool):
            self.fail("invalid")
        return super().to_internal_value(data)


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid", input=data)
        return data


class Moment(serializers.DateTimeField):
    """A time with its offset. Without one it could mean any of several zones, so it is refused."""

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise ValidationError("Give the time with its offset, such as 2030-01-31T09:00:00Z.")
        if not 1970 <= value.year <= 9000:
            raise ValidationError("The year must be between 1970 and 9000.")
        return value.astimezone(UTC)


class Zone(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=64, **options)

    def to_internal_value(self, data: Any) -> str:
        name = super().to_internal_value(data)
        try:
            return zone(name).key
        except ValueError as error:
            raise ValidationError(str(error)) from None
