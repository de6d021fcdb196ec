"""The sections of a long page, so that a model can ask for the one that it needs."""

import re
from typing import NamedTuple

from horus.core.text import cut
from tasks_app.targets.agent.web.pages import without_links

MAX_SECTIONS = 30
TITLE_CHARACTERS = 60

# Code is matched only to be passed over, since its comments look like headings.
_HEADING_OR_CODE = re.compile(r"^```.*?^```|^(#{1,6}) ([^\n]+)", re.M | re.S)


class Section(NamedTuple):
    level: int
    title: str
    offset: int
    length: int

    def __str__(self) -> str:
        return f"{self.offset},{self.length} {cut(without_links(self.title[:1000]), TITLE_CHARACTERS)}"


def sections_after(markdown: str, start: int) -> list[Section]:
    """Those that begin at `start` or later. Where they are too many, the deepest levels are left out."""
    headings = [found for found in _HEADING_OR_CODE.finditer(markdown) if found[1]]
    sections, ends = [], dict.fromkeys(range(1, 7), len(markdown))
    for heading in reversed(headings):
        level, offset = len(heading[1]), heading.start()
        if offset >= start:
            sections.append(Section(level, heading[2], offset, ends[level] - offset))
        ends |= dict.fromkeys(range(level, 7), offset)
    sections.reverse()
    for deepest in sorted({section.level for section in sections}, reverse=True)[:-1]:
        if len(sections) > MAX_SECTIONS:
            sections = [section for section in sections if section.level < deepest]
    return sections[:MAX_SECTIONS]
