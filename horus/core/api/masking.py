"""Lets a caller send back what it was shown, although the secrets in that were masked."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from horus.core.errors import ValidationError
from horus.core.text import MASK, MAX_DEPTH

# The keys that lead to a value. Positions in lists are left out, since a caller may reorder them.
Path = tuple[str, ...]


def unmasked(
    data: Any,
    stored: Mapping[str, Any],
    shown: Mapping[str, Any],
    is_masked: Callable[[Path], bool] = lambda path: True,
) -> dict[str, Any]:
    """The data, with the stored text in place of each mask, and without a field that is as shown.

    `stored` holds the fields that may have a secret, and `shown` the same as callers see them.
    `is_masked` tells where in them a mask can stand. Elsewhere the same characters are ordinary text.
    """
    if not isinstance(data, Mapping):
        raise ValidationError({"non_field_errors": ["Expected a JSON object."]})
    hidden = set(_hidden(stored, shown, ()))

    def restore(value: Any, path: Path, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:  # The input's own check refuses it.
            return value
        if isinstance(value, dict):
            return {key: restore(item, (*path, key), depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [restore(item, path, depth + 1) for item in value]
        meant = {secret for at, masked, secret in hidden if (at, masked) == (path, value)}
        if len(meant) == 1:
            return meant.pop()
        if isinstance(value, str) and value.endswith(MASK) and is_masked(path):
            raise ValidationError({path[0]: f"Horus cannot tell what {MASK} stands for. Write it in full."})
        return value

    return {
        name: restore(value, (name,)) if name in stored else value
        for name, value in data.items()
        if name not in stored or value != shown[name]
    }


def _hidden(stored: Any, shown: Any, path: Path) -> Iterator[tuple[Path, str, str]]:
    if isinstance(stored, Mapping):
        for key, item in stored.items():
            yield from _hidden(item, shown[key], (*path, key))
    elif isinstance(stored, list):
        for item, masked in zip(stored, shown, strict=True):
            yield from _hidden(item, masked, path)
    elif stored != shown:
        yield path, shown, stored
