"""Makes text and JSON from outside safe to store and to print."""

import json
import re
from typing import Any
from urllib.parse import unquote

import orjson

# A handler's process needs these too, and has only the SDK.
from horus.sdk.text import (  # noqa: F401
    MASK,
    MAX_DEPTH,
    MAX_STORED_CHARACTERS,
    UNSTORABLE,
    as_text,
    clean,
    clean_json,
    cut,
    maskable,
    redact,
    spellings,
)

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_bytes(value: Any) -> bytes:
    """Compact JSON. Ids, times and amounts become strings."""
    try:
        return orjson.dumps(value, default=str)
    except TypeError:
        # orjson refuses integers past 64 bits, which a payload or a handler's result may hold.
        return json.dumps(value, default=str).encode()


def excerpt(value: Any, limit: int = MAX_STORED_CHARACTERS) -> Any:
    """A cleaned JSON value, or the start of its text where it is too long."""
    value = clean_json(value)
    # Spelling it out adds at most a space for each byte.
    if not isinstance(value, str) and 2 * len(as_bytes(value)) <= limit:
        return value
    text = as_text(value)
    return value if len(text) <= limit else cut(text, limit)


def secrets_of_url(url: str) -> set[str]:
    """The password of a URL, as it is written there and as it is meant."""
    found = re.match(r"[^/]*://[^:/]*:(.+)@", url)
    return {found[1], unquote(found[1])} if found else set()


def printable(text: str) -> str:
    """Replace the characters that would steer a terminal. Line breaks and tabs stay."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))
