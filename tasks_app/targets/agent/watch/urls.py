"""The field `watch`, and the secrets that its URLs may hold."""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from urllib.parse import unquote_plus

from rest_framework import serializers

from horus.core.errors import ValidationError
from horus.core.inputs import Name
from horus.core.outbound.rules import MAX_URL_LENGTH, Forbidden, Malformed, Reach, mask
from horus.core.text import MASK

MOST = 10

_SECRET_NAME = re.compile("key(?!word)|token|secret|sig|auth(?!or(?!i))|pass|code", re.I)


class WatchedUrls(serializers.ListField):
    def __init__(self, **options: Any) -> None:
        super().__init__(child=Name(MAX_URL_LENGTH), max_length=MOST, allow_null=True, **options)
        self.style = {"value": "URL", "mask": lambda urls, _: list(map(mask, urls)), **self.style}


def checked(given: Sequence[str], stored: Sequence[str], reach: Reach) -> list[str] | None:
    """The list to store. Only new URLs are checked, and each is checked again as it is fetched."""
    chosen = []
    for url in given:
        if not url.endswith((f"?{MASK}", f"#{MASK}")):
            chosen.append(url)
            continue
        # What was read masked may be sent back as it is.
        meant = [old for old in stored if mask(old) == url and old not in given]
        if not meant:
            raise ValidationError({"watch": f"Give the query: none is stored for {url}."})
        if given.count(url) < len(meant):
            raise ValidationError({"watch": f"Several URLs show as {url}. Give those to keep in full."})
        chosen.append(meant[min(sum(old in chosen for old in meant), len(meant) - 1)])
    for url in chosen:
        if url not in stored:
            try:
                reach.check_url(url.partition("#")[0])
            except (Forbidden, Malformed) as error:
                raise ValidationError({"watch": f"{mask(url)}: {error}"}) from None
    return list(dict.fromkeys(chosen)) or None


def key(url: str) -> str:
    """Stands for a URL where its query must not be stored."""
    return sha256(url.encode(errors="replace")).hexdigest()


def secrets(url: str) -> list[str]:
    """To mask, should the source repeat them. A word such as the one in ?q=python must stay readable."""
    query = url.partition("#")[0].partition("?")[2]
    pairs = [pair.partition("=") for pair in query.split("&")]
    values = [value for name, _, value in pairs if len(value) >= 16 or _SECRET_NAME.search(name)]
    spelt_out = [text for text in map(unquote_plus, values) if " " not in text]
    return [*values, *spelt_out, *([query] if len(query) >= 12 else [])]
