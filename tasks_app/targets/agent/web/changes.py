"""What is new in a feed or a page, as text for a model."""

import json
import re
from difflib import SequenceMatcher

from horus.core.text import clean, cut, redact
from tasks_app.targets.agent.web import feeds, pages
from tasks_app.targets.agent.web.documents import Document, Format, decode, parse_json
from tasks_app.targets.agent.web.marking import as_data
from tasks_app.targets.agent.web.messages import MAX_MEGABYTES, Comparison, Content, Difference, Unreadable

# What a model is given of one source in one run, and of one entry.
MAX_NEWS_CHARACTERS = 20_000
MAX_ENTRY_CHARACTERS = 4_000
# A page's text is stored, to show later what was removed.
MAX_PAGE_CHARACTERS = 1_000_000

_PIECE = re.compile(r".{1,2000}$|.{1,2000}[.>,;]|.{2000}")


def compare(request: Comparison) -> Difference:
    if request.download.truncated:
        raise Unreadable(f"It is larger than {MAX_MEGABYTES} MB.")
    document = decode(request.download)
    # Before any cut, which could leave half of a secret, and again once the source's escapes are undone.
    document = document._replace(text=redact(document.text, request.secrets))
    if document.format in (Format.XML_FEED, Format.JSON_FEED):
        return _new_entries(feeds.read(document), request)
    # A page of apology, or a bot check, is not news.
    if request.seen and request.seen.entries is not None:
        raise Unreadable("It was a feed, and what it sends now is not one.")
    return _changed_passages(document, request)


def _new_entries(feed: feeds.Feed, request: Comparison) -> Difference:
    is_first = request.seen is None or request.seen.entries is None
    seen = set((request.seen and request.seen.entries) or ())
    in_hand = {key for content in request.in_hand for key in content.entries or ()} - seen
    new = [key for key in feed.entries if key not in seen and key not in in_hand]
    texts = _fitted([feed.entries[key] for key in new], request.download.url)
    heading = "Its present entries." if is_first else "Its new entries."
    unseen = in_hand & feed.entries.keys()
    if left_out := new[len(texts) :]:
        # A feed's archive is not news, and must not be dripped into the runs that follow.
        heading += f" {len(left_out):,} older ones are left {'out' if is_first else 'for the next run'}."
        unseen |= set() if is_first else set(left_out)
    content = Content(entries=[key for key in feed.entries if key not in unseen])
    news = _told(heading, redact("\n\n".join(texts), request.secrets)) if texts else ""
    return Difference(content, news, bool(unseen), feed.warning)


def _fitted(entries: list[feeds.Entry], url: str) -> list[str]:
    """Bodies are shortened, or left out, before any entry is."""
    room, fitting = MAX_NEWS_CHARACTERS, []
    for entry in entries:
        if (size := len(entry.as_text(url, 0)) + 2) > room:
            break
        room -= size
        fitting.append(entry)
    share = min(room // max(len(fitting), 1), MAX_ENTRY_CHARACTERS)
    return [entry.as_text(url, share if share >= 100 else 0) for entry in fitting]


def _changed_passages(document: Document, request: Comparison) -> Difference:
    def worded(passages: list[str]) -> list[str]:
        lines = map(pages.wording, passages) if document.format is Format.PAGE else passages
        return [" ".join(line.split()) for line in lines]

    now = redact(_passages(document, request.download.url), request.secrets)
    before = request.seen and request.seen.passages
    content, wording = Content(passages=now), worded(now)
    if before is not None and worded(before) == wording:
        return Difference(content, warning=document.warning)
    if any(other.passages is not None and worded(other.passages) == wording for other in request.in_hand):
        return Difference(Content(passages=before), is_partial=True, warning=document.warning)
    if before is None:
        heading, lines = "Its present content.", now
    else:
        heading = "What changed: + marks a new line, and - a removed one."
        lines = _diff(before, now, SequenceMatcher(None, worded(before), wording))
    return Difference(
        content, _told(heading, cut("\n".join(lines), MAX_NEWS_CHARACTERS)), False, document.warning
    )


def _passages(document: Document, url: str) -> list[str]:
    text = document.text
    if document.format is Format.PAGE:
        if not (lines := pages.passages(text, url)):
            raise Unreadable("The page has no readable text. It may need JavaScript.")
    else:
        if document.format is Format.JSON:
            if (value := parse_json(text)) is None and text.strip() != "null":
                raise Unreadable("Its JSON is cut short, or broken.")
            text = json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True)
        elif not text.strip():
            raise Unreadable("It is empty.")
        # A file may be one endless line.
        lines = [piece for line in text.splitlines() for piece in _PIECE.findall(line) if piece.strip()]
    if sum(map(len, lines)) > MAX_PAGE_CHARACTERS:
        raise Unreadable(f"Its text is longer than {MAX_PAGE_CHARACTERS:,} characters.")
    return list(map(clean, lines))


def _diff(before: list[str], now: list[str], matcher: SequenceMatcher[str]) -> list[str]:
    """Each change with a line on either side, under the heading that it falls under."""
    lines = []
    for group in matcher.get_grouped_opcodes(1):
        start = group[0][3]
        heading = next((line for line in reversed(now[: start + 1]) if line.startswith("#")), None)
        lines += ["…", *([f"  {heading}"] if heading and heading != now[start] else [])]
        for operation, old_start, old_end, new_start, new_end in group:
            if operation == "equal":
                lines += [f"  {cut(line, 300)}" for line in now[new_start:new_end]]
            else:
                lines += [f"+ {line}" for line in now[new_start:new_end]]
                lines += [f"- {cut(pages.without_links(line), 2000)}" for line in before[old_start:old_end]]
    return lines[1:]


def _told(heading: str, text: str) -> str:
    return f"{heading}\n{as_data(clean(text))}"
