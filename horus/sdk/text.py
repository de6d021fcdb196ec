"""Cleans, cuts and masks text and JSON."""

import json
import math
import re
from collections.abc import Collection
from typing import Any

MASK = "***"
MAX_DEPTH = 64
MAX_STORED_CHARACTERS = 20_000

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which PostgreSQL refuses."""
    return UNSTORABLE.sub("\ufffd", text)


def clean_json(value: Any, depth: int = 0) -> Any:
    """Clean every string, and turn NaN and the infinities, which JSON lacks, into null."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict | list | tuple) and depth >= MAX_DEPTH:
        return f"[cut: nested deeper than {MAX_DEPTH}]"
    if isinstance(value, dict):
        return {clean(str(key)): clean_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item, depth + 1) for item in value]
    return value


def cut(text: str, limit: int = MAX_STORED_CHARACTERS) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… [cut: {len(text) - limit:,} more characters]"


def as_text(value: Any) -> str:
    """A string as it is, and any other JSON value spelt out."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def maskable(secrets: Collection[str]) -> list[str]:
    """The longest first, as one may hold another. Very short ones would mask ordinary text."""
    return sorted({secret for secret in secrets if len(secret) >= 6}, key=len, reverse=True)


def spellings(secret: str) -> set[str]:
    """As it is, line by line, and as JSON and Python's errors quote it."""
    return {secret, *map(str.strip, secret.splitlines()), json.dumps(secret)[1:-1], repr(secret)[1:-1]}


def redact(value: Any, secrets: Collection[str]) -> Any:
    """Mask the secrets wherever a JSON value repeats them."""
    if not secrets:
        return value
    known = maskable(secrets)
    return _redact(value, known) if known else value


def _redact(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, MASK)
    elif isinstance(value, dict):
        return {_redact(key, secrets): _redact(item, secrets) for key, item in value.items()}
    elif isinstance(value, list):
        return [_redact(item, secrets) for item in value]
    return value
