"""The refusals that every way in shares. They are DRF's exceptions, so the API needs no translation."""

from collections.abc import Iterator
from typing import Any, TypeVar

from rest_framework.exceptions import APIException, NotFound, PermissionDenied, ValidationError

from horus.core.text import cut, one_line

# DRF's own, which are imported from here like the rest.
__all__ = ["NotFound", "PermissionDenied", "ValidationError"]

T = TypeVar("T")
Refusal = APIException


class Unauthorized(APIException):
    """Unlike DRF's own, it stays a 401 on a route that has no authentication."""

    status_code = 401


class Conflict(APIException):
    status_code = 409


class PreconditionFailed(APIException):
    status_code = 412


class TooLarge(APIException):
    status_code = 413
    default_detail = "The request body is larger than 1 MB."


def or_not_found(row: T | None, message: str) -> T:
    if row is None:
        raise NotFound(message)
    return row


def explain(refusal: Refusal) -> str:
    """The cause on one line, with the fields that it concerns."""
    causes = [
        message if field == "non_field_errors" else f"{field}: {message}"
        for field, messages in errors_by_field(refusal).items()
        for message in messages
    ]
    return cut(one_line(" ".join(causes)), 2000)


def errors_by_field(refusal: Refusal) -> dict[str, list[str]]:
    """Nested fields are named by their path, such as `3.cron` for the fourth item of a list."""
    errors: dict[str, list[str]] = {}
    for path, message in _flatten(refusal.detail, ()):
        errors.setdefault(".".join(path) or "non_field_errors", []).append(cut(message, 1000))
    return errors


def _flatten(detail: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _flatten(inner, path if key == "non_field_errors" else (*path, str(key)))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else (*path, str(index)))
    else:
        yield path, str(detail)
