"""Decodes a download, and tells what it is. Servers often name the wrong type, so the text counts too."""

import json
import re
from enum import Enum, auto
from typing import Any, NamedTuple

from w3lib.encoding import html_to_unicode

from tasks_app.targets.agent.web.messages import Download, Unreadable

_FIRST_TAG = re.compile(
    r"(?:\s+|<\?.*?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\]\s*)?>)*+<([\w:]+)", re.S | re.I
)
_FEED_TAG = re.compile(r"(\w+:)?(rss|feed|rdf)", re.I)
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1a\ufffd]")
_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")


class Format(Enum):
    PAGE = auto()
    XML_FEED = auto()
    JSON_FEED = auto()
    JSON = auto()
    TEXT = auto()


class Document(NamedTuple):
    format: Format
    text: str
    warning: str | None


def decode(download: Download) -> Document:
    media_type = download.content_type.partition(";")[0].strip().lower()
    if media_type.startswith(_BINARY_TYPES) and not media_type.endswith("+xml"):
        raise Unreadable(f"It is not text, but {media_type[:40]}.")
    encoding, text = html_to_unicode(download.content_type, download.content)
    if len(_NOT_TEXT.findall(text[:10_000])) > max(len(text[:10_000]) / 5, 3):
        raise Unreadable(f"It is not text, or is not encoded as {encoding}.")
    is_garbled = "\ufffd" in text and "\ufffd".encode() not in download.content and not download.truncated
    warning = f"Some of its characters are not valid {encoding}, and were replaced." if is_garbled else None
    return Document(_format(media_type, text), text, warning)


def parse_json(text: str) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _format(media_type: str, text: str) -> Format:
    if isinstance(value := parse_json(text), dict | list):
        is_feed = isinstance(value, dict) and "jsonfeed.org/version/" in str(value.get("version"))
        return Format.JSON_FEED if is_feed else Format.JSON
    if media_type.endswith("json"):
        return Format.JSON
    first_tag = found[1].lower() if (found := _FIRST_TAG.match(text)) else ""
    if _FEED_TAG.fullmatch(first_tag):
        return Format.XML_FEED
    if "html" in media_type or first_tag == "html":
        return Format.PAGE
    return Format.XML_FEED if media_type in ("application/rss+xml", "application/atom+xml") else Format.TEXT
