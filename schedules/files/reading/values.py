"""Gives a file's text its meaning: variables are filled in, and each field decides what is a number."""

import os
import re
from typing import Any

from rest_framework import serializers

from horus.core.errors import ValidationError
from horus.core.text import MAX_DEPTH
from schedules.files.reading.syntax import Plain

_REFERENCE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
# What YAML 1.1 and 1.2 agree on. 007, 12:30 and 1e3 stay text.
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,999})")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+][0-9]+)?")
_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {spell(str(value)): value for value in (True, False) for spell in (str, str.lower, str.upper)}
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TEXT_FIELDS = (serializers.CharField, serializers.ChoiceField)


def escaped(text: str) -> str:
    """The spelling that is read back as this text."""
    return text.replace("${", "$${")


def variables_in(written: Any) -> list[str]:
    return list(filter(None, _REFERENCE.findall(repr(written))))


def is_null(value: Any) -> bool:
    return value is None or (isinstance(value, Plain) and value in _NULLS)


class Values:
    """Reads one field. `secrets` are what its variables held, which must not be printed."""

    def __init__(self) -> None:
        self.secrets: list[str] = []

    def read(self, value: Any, field: Any, depth: int = 0) -> Any:
        """`field` is the serializer's field for this value, or None inside free-form JSON."""
        if is_null(value):
            return None
        if isinstance(value, str):
            return self._scalar(value, field)
        # Aliases can nest deeper than the text does.
        if depth > MAX_DEPTH:
            raise ValidationError(f"Values may be nested at most {MAX_DEPTH} deep.")
        if isinstance(value, list):
            return [self.read(item, getattr(field, "child", None), depth + 1) for item in value]
        inner, child = getattr(field, "fields", {}), getattr(field, "child", None)
        return {
            self._filled(key): self.read(item, inner.get(key, child), depth + 1)
            for key, item in value.items()
        }

    def _scalar(self, written: str, field: Any) -> Any:
        text = self._filled(written)
        if isinstance(field, serializers.BooleanField):
            return _FLAGS.get(text.lower(), text)
        if isinstance(field, serializers.IntegerField):
            return int(text) if _WHOLE.fullmatch(text) else text
        if isinstance(field, serializers.FloatField):
            return float(text) if _WHOLE.fullmatch(text) or _FRACTION.fullmatch(text) else text
        if isinstance(field, _TEXT_FIELDS) or not isinstance(written, Plain) or text != written:
            return text
        if _WHOLE.fullmatch(text):
            return int(text)
        return float(text) if _FRACTION.fullmatch(text) else _BOOLEANS.get(text, text)

    def _filled(self, text: str) -> str:
        return _REFERENCE.sub(self._variable, text) if "${" in text else str(text)

    def _variable(self, reference: re.Match[str]) -> str:
        if reference[0] == "$${":
            return "${"
        if (name := reference[1]) is None:
            raise ValidationError("Write a variable as ${NAME}, with no default. For ${ itself, write $${.")
        if name not in os.environ:
            raise ValidationError(f"The variable {name} is not set. For the text itself, write $${{{name}}}.")
        self.secrets.append(os.environ[name])
        return os.environ[name]


class Unfilled(Values):
    """Reads a field with its variables left in place."""

    def _filled(self, text: str) -> str:
        return str(text)
