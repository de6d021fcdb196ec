"""The sections of a long page, so that a model can ask for the one that it needs."""

import re
from typing import NamedTuple

from horus.core.text import cut
from tasks_app.targets.agent.web.pages import without_links

MIN_SECTIONS = 3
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
    """An outline of all that follows `start`, or none if too few sections begin there."""
    sections = _sections(markdown)
    later = _upper_levels([section for section in sections if section.offset >= start])
    if len(later) < MIN_SECTIONS:
        return []
    if left_out := later[MAX_SECTIONS:]:
        offset = left_out[0].offset
        later[MAX_SECTIONS:] = [Section(1, f"({len(left_out)} more)", offset, len(markdown) - offset)]
    # The section in which the opening stops may be most of the page.
    if markdown[start : later[0].offset].strip():
        begun = [each.title for each in sections if each.offset < start and each.level <= later[0].level]
        title = " ".join([*begun[-1:], "(continued)"])
        later.insert(0, Section(1, title, start, later[0].offset - start))
    return later


def _sections(markdown: str) -> list[Section]:
    headings = [found for found in _HEADING_OR_CODE.finditer(markdown) if found[1]]
    sections, ends = [], dict.fromkeys(range(1, 7), len(markdown))
    for heading in reversed(headings):
        level, offset = len(heading[1]), heading.start()
        sections.append(Section(level, heading[2], offset, ends[level] - offset))
        ends |= dict.fromkeys(range(level, 7), offset)
    return sections[::-1]


def _upper_levels(sections: list[Section]) -> list[Section]:
    """Where they are too many, the deepest levels are left out."""
    for deepest in sorted({section.level for section in sections}, reverse=True)[:-1]:
        if len(sections) > MAX_SECTIONS:
            sections = [section for section in sections if section.level < deepest]
    return sections
