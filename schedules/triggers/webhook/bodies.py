"""Turns the body of a genuine request into an input."""

from typing import Any

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParserError

from horus.core.api.parsing import read_json
from horus.core.errors import ValidationError
from horus.core.text import MAX_DEPTH, clean_json
from schedules.triggers.webhook.signatures import Scheme

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")


def input_of(request: HttpRequest, scheme: str) -> Any:
    """A sender cannot be asked to mend a character that no database stores, so that is replaced."""
    value = _read(request, scheme) if request.body else None
    if _is_deeper_than(MAX_DEPTH, value):
        raise ValidationError(f"JSON may be nested at most {MAX_DEPTH} deep.")
    return clean_json(value)


def _read(request: HttpRequest, scheme: str) -> Any:
    media_type = request.content_type or ""
    if media_type == "application/json" or media_type.endswith("+json"):
        return read_json(request.body)
    if media_type in _FORMS:
        form = _form(request)
        is_wrapped = scheme == Scheme.GITHUB and isinstance(form.get("payload"), str)
        return read_json(form["payload"]) if is_wrapped else form
    try:
        return request.body.decode(request.encoding or "utf-8-sig")
    except (UnicodeError, LookupError):
        raise ValidationError(f"The body is not text in {request.encoding or 'UTF-8'}.") from None


def _form(request: HttpRequest) -> dict[str, Any]:
    try:
        fields, files = request.POST, request.FILES
    except (BadRequest, SuspiciousOperation, MultiPartParserError) as error:
        raise ValidationError(f"The form cannot be read: {error}") from None
    if files:
        raise ValidationError("A form may have fields, but no files.")
    return {name: values[0] if len(values) == 1 else values for name, values in fields.lists()}


def _is_deeper_than(levels: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper_than(levels - 1, item) for item in items)
