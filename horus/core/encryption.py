"""Encrypts and decrypts text under HORUS_ENCRYPTION_KEYS.

Ciphertext that no key opens is left as it is, so that it can be loaded, listed and saved again without
loss. Whatever needs the real value calls `readable`, and whatever shows it calls `shown`.
"""

import fcntl
import re
from base64 import urlsafe_b64decode
from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings

from horus.core.errors import Conflict
from horus.core.text import MASK

T = TypeVar("T")
Keys = tuple[str, ...]

LABEL = "encrypted:"
# No URL, header or secret may hold this control character, so nobody can hand in ciphertext to be opened.
MARK = f"\x02{LABEL}"
HOW_TO_MAKE_A_KEY = "Make a key with: openssl rand -base64 32"

# The id of its key, and a Fernet token. It ends its string, and may follow a part that is in the clear.
_CIPHERTEXT = re.compile(rf"{MARK}(\w*):?(.*)", re.S)


class KeyMissing(Conflict):
    """Something cannot be encrypted or decrypted with the keys at hand."""


def configured_keys() -> Keys:
    keys: Keys = settings.HORUS_ENCRYPTION_KEYS
    return keys


def generated_key_file() -> Path:
    folder: Path = settings.HORUS_DATA_DIR
    return folder / "encryption_key"


def keys_for_named_secrets(*, generate: bool = False) -> Keys:
    """The configured keys, and then the one that embedded Horus makes when it first needs a key."""
    path = generated_key_file()
    is_needed = generate and not configured_keys()
    if is_needed and not settings.HORUS_EMBEDDED:
        raise KeyMissing(f"Set HORUS_ENCRYPTION_KEYS for every process to store secrets. {HOW_TO_MAKE_A_KEY}")
    try:
        if is_needed:
            path.touch(mode=0o600)
        with path.open("r+" if is_needed else "r") as file:
            fcntl.flock(file, fcntl.LOCK_EX if is_needed else fcntl.LOCK_SH)
            generated = tuple(file.read().split())
            if is_needed and not generated:
                generated = (Fernet.generate_key().decode(),)
                file.write(f"{generated[0]}\n")
        for key in generated:
            Fernet(key)
    except (OSError, ValueError) as error:
        if is_needed:
            raise KeyMissing(f"The key in {path} cannot be used: {error}") from None
        # Whatever needs this key is reported as it is used.
        generated = ()
    return (*configured_keys(), *generated)


@lru_cache(maxsize=32)
def key_id(key: str) -> str:
    """Names a key without giving it away."""
    return sha256(urlsafe_b64decode(key)).hexdigest()[:8]


@lru_cache(maxsize=8)
def _cipher(keys: Keys) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys])


def encrypt(text: str, keys: Keys) -> str:
    if not (text and keys) or MARK in text:
        return text
    return f"{MARK}{key_id(keys[0])}:{_cipher(keys).encrypt(text.encode()).decode()}"


def decrypt(text: str, keys: Keys) -> str:
    if not (keys and (found := _CIPHERTEXT.search(text))):
        return text
    try:
        return text[: found.start()] + _cipher(keys).decrypt(found[2]).decode()
    except (InvalidToken, ValueError):
        return text


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with each of its strings changed, apart from the names in objects."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {name: map_strings(change, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(change, item) for item in value]
    return value


def key_ids_in(value: Any) -> set[str]:
    """The keys under which any strings of a JSON value are encrypted."""
    if isinstance(value, str):
        return {id for id, _ in _CIPHERTEXT.findall(value)} if MARK in value else set()
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return {id for item in items for id in key_ids_in(item)}


def is_readable(value: Any) -> bool:
    return not key_ids_in(value)


def readable(value: T, what: str) -> T:
    """The value of an encrypted field, unless it could not be decrypted. `what` begins the error."""
    if ids := key_ids_in(value):
        raise KeyMissing(f"{what} cannot be decrypted. {why_unreadable(min(ids))}")
    return value


def why_unreadable(id: str) -> str:
    if id in map(key_id, configured_keys()):
        return "What is stored has been damaged. Set the value again."
    generated = " or the data folder's encryption_key" if settings.HORUS_EMBEDDED else ""
    return f"The key {id} is not in HORUS_ENCRYPTION_KEYS{generated}. Put it back, or set the value again."


def shown(value: T) -> T:
    """The value of an encrypted field, with a mask for whatever could not be decrypted."""
    return cast(T, map_strings(partial(_CIPHERTEXT.sub, MASK), value))
