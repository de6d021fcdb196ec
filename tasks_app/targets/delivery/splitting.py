"""Splits a message for a service that limits its length.

Apprise can do so too, but then adds marks that take a part over the limit, and goes on after a refusal.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from tasks_app.targets.delivery.formats import Content

# A long report must not flood a room, or cost a hundred text messages.
MOST_PARTS = 10
CUT = "[cut: the link leads to the rest]"

_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})(.*)$", re.MULTILINE)


def split(content: Content, limit: int) -> list[Content]:
    """Each part is well formed by itself. The last has the links."""
    frame = len(content.subject) + len(replace(content, text=CUT).as_markdown())
    # Formatting makes a text a little longer.
    room = max(limit * 9 // 10 - frame, limit // 2, 1)
    texts = list(islice(_pieces(content.text, room), MOST_PARTS + 1))
    if len(texts) == 1:
        return [content]
    if content.is_markdown:
        texts = list(_with_fences_closed(texts))
    if texts[MOST_PARTS:]:
        texts[MOST_PARTS - 1 :] = [f"{texts[MOST_PARTS - 1]}\n\n{CUT}"]
    return [
        Content(
            f"{content.subject} ({number}/{len(texts)})",
            text,
            content.is_markdown,
            content.links if number == len(texts) else {},
        )
        for number, text in enumerate(texts, 1)
    ]


def _pieces(text: str, room: int) -> Iterator[str]:
    """Between paragraphs where that wastes little room, or else between lines or words."""
    while len(text) > room:
        gaps = ((at, gap) for gap in ("\n\n", "\n", " ") if (at := text.rfind(gap, room // 2, room)) > 0)
        at, gap = next(gaps, (room, ""))
        yield text[:at]
        text = text[at + len(gap) :]
    yield text


def _with_fences_closed(texts: list[str]) -> Iterator[str]:
    opened = ""
    for piece in texts:
        text, opened = f"{opened}\n{piece}" if opened else piece, ""
        for fence, rest in _FENCE.findall(text):
            if not opened and "`" not in rest:
                opened = fence
            elif opened and fence.startswith(opened) and not rest.strip():
                opened = ""
        yield f"{text}\n{opened}" if opened else text
