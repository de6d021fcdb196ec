"""Which parts of a field may be secret. They are neither exported nor shown in a diff."""

import re
from collections.abc import Callable, Iterator
from typing import Any

Path = tuple[str | int, ...]

_NEVER = {
    "name",
    "owner",
    "agent",
    "meter",
    "after",
    "description",
    "prompt",
    "instructions",
    "output_schema",
}
_WHOLE_URL = re.compile(r"\A\w[\w+.-]*://(?:([^\s/]+)@)?[^\s?#]*(?:[?#](\S+))?\Z")
_URL_IN_TEXT = re.compile(r"""://(?:([^\s/]+)@)?[^\s?"']*(?:\?([^\s"']+))?""")
# The path of a chat service's webhook is its password.
_DESTINATION = re.compile(r"://[^/?]*[/?](.+)")


def replaced(
    value: Any, path: Path, stand_in: Callable[[Path], str], spell: Callable[[str], str] = str
) -> Any:
    """The value, with a stand-in for each secret. `spell` is applied to all of its other text."""
    if isinstance(value, dict):
        return {spell(key): replaced(item, (*path, key), stand_in, spell) for key, item in value.items()}
    if isinstance(value, list):
        return [replaced(item, (*path, index), stand_in, spell) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    text, shown_from = "", 0
    for index, (start, end) in enumerate(_secret_spans(value, path)):
        text += spell(value[shown_from:start]) + stand_in((*path, index) if index else path)
        shown_from = end
    return text + spell(value[shown_from:])


def _secret_spans(text: str, path: Path) -> Iterator[tuple[int, int]]:
    if path[0] in ("headers", "webhook_secret") or path[:2] == ("payload", "env"):
        yield 0, len(text)
    elif path[0] not in _NEVER and "://" in text:
        pattern = _WHOLE_URL if _WHOLE_URL.match(text) else _URL_IN_TEXT
        for url in (_DESTINATION if path[0] in ("deliver_to", "alert_to") else pattern).finditer(text):
            yield from (url.span(group) for group, part in enumerate(url.groups(), 1) if part)
