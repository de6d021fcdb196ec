"""Reads RSS, Atom and JSON Feed into entries."""

import html
import json
import re
from collections import Counter
from hashlib import sha256
from io import BytesIO
from typing import Any, NamedTuple

import feedparser

from horus.core.text import cut
from tasks_app.targets.agent.web import pages
from tasks_app.targets.agent.web.documents import Document, Format, parse_json
from tasks_app.targets.agent.web.messages import Unreadable

_END = re.compile(r"</(\w+:)?(rss|feed|rdf)\s*>", re.I)


class Entry(NamedTuple):
    id: str
    # These two are HTML.
    title: str
    body: str
    link: str
    date: str

    def as_text(self, url: str, limit: int | None = None) -> str:
        """`limit` is for the body."""
        link = pages.absolute(self.link, url)
        title = " ".join(pages.without_links(pages.fragment(self.title, url)).split()) or "Untitled"
        body = "" if limit == 0 else pages.fragment(self.body, link or url)
        lines = f"## {cut(title, 300)}", link and cut(link, 2000), self.date[:40]
        return "\n".join(filter(None, (*lines, cut(body, limit) if limit else body)))


class Feed(NamedTuple):
    # By a key that stays when the feed is reordered or an entry is corrected. Newest first.
    entries: dict[str, Entry]
    warning: str | None = None


def read(document: Document) -> Feed:
    if document.format is Format.JSON_FEED:
        return Feed(_by_key(_json_entries(parse_json(document.text))), document.warning)
    # As a file, because feedparser would open a string that looks like a path or a URL.
    parsed = feedparser.parse(
        BytesIO(document.text.lstrip().encode(errors="replace")),
        response_headers={"content-type": "application/xml; charset=utf-8"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    warning = document.warning
    if parsed.bozo:
        if not (parsed.entries and _END.search(document.text)):
            raise Unreadable("The feed is cut short, or is not XML.")
        warning = warning or "The feed is not well-formed XML, and was read as well as it could be."
    elif not parsed.get("version") and not parsed.entries:
        raise Unreadable("It is not an RSS or Atom feed.")
    dated = [
        (entry.get("published_parsed") or entry.get("updated_parsed"), entry) for entry in parsed.entries
    ]
    if all(date for date, _ in dated):
        dated.sort(key=lambda pair: pair[0], reverse=True)
    return Feed(_by_key([_xml_entry(entry) for _, entry in dated]), warning)


def _xml_entry(entry: Any) -> Entry:
    bodies = [*entry.get("content", ()), entry.get("summary_detail")]
    files = [each.get("href") for each in entry.get("enclosures", ())]
    return Entry(
        # feedparser leaves an id escaped for as long as any part of the feed is not well-formed.
        id=html.unescape(re.sub("&(amp;)+", "&", entry.get("id") or "")),
        title=_as_html(entry.get("title_detail")),
        body=max(map(_as_html, bodies), key=len),
        link=next(filter(None, (entry.get("link"), *files)), ""),
        date=entry.get("published") or entry.get("updated") or "",
    )


def _as_html(text: Any) -> str:
    if not text:
        return ""
    return str(text.value) if "html" in text.type else _escaped(text.value)


def _escaped(text: str) -> str:
    return html.escape(text).replace("\n", "<br>")


def _json_entries(feed: dict[str, Any]) -> list[Entry]:
    items = feed.get("items")
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Unreadable("The JSON Feed's items are not a list of objects.")

    def first(item: dict[str, Any], *names: str) -> str:
        return next((str(item[name]) for name in names if item.get(name) not in (None, "")), "")

    entries = [
        Entry(
            id=first(item, "id"),
            title=_escaped(first(item, "title")),
            body=first(item, "content_html") or _escaped(first(item, "content_text", "summary")),
            link=first(item, "url", "external_url"),
            date=first(item, "date_published", "date_modified"),
        )
        for item in items
    ]
    if all(entry.date for entry in entries):
        entries.sort(key=lambda entry: entry.date, reverse=True)
    return entries


def _by_key(entries: list[Entry]) -> dict[str, Entry]:
    """Some feeds give no ids, and some give one id to several entries."""
    uses = Counter(entry.id for entry in set(entries))
    keyed: dict[str, Entry] = {}
    for entry in entries:
        marks = [entry.id]
        if not entry.id or uses[entry.id] > 1:
            marks += [entry.link, entry.title or entry.body, entry.date]
        keyed.setdefault(sha256(json.dumps(marks).encode()).hexdigest()[:16], entry)
    return keyed
