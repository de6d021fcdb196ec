"""What `fetch_url` gives a model: a download's text, one part at a time."""

from tasks_app.targets.agent.web import feeds, outline, pages
from tasks_app.targets.agent.web.documents import Document, Format, decode
from tasks_app.targets.agent.web.marking import as_data
from tasks_app.targets.agent.web.messages import MAX_MEGABYTES, Excerpt, Unreadable

# The first part holds most articles whole. Each further call sends the whole conversation again, so a
# model that asks for more gets much more.
FIRST_CHARACTERS = 8_000
MORE_CHARACTERS = 32_000
# A longer page with code and several sections is documentation. It gives its opening and an outline.
OPENING_CHARACTERS = 2_500
# For JSON, plain text and markup, which are of little use in pieces.
VERBATIM_CHARACTERS = 64 * 1024


def excerpt(request: Excerpt) -> str:
    download, offset = request.download, request.offset
    document = decode(download)
    is_markup = document.format in (Format.PAGE, Format.XML_FEED)
    if is_markup and not request.raw:
        text, main_end = _readable(document, download.url, download.truncated)
        size = MORE_CHARACTERS if offset or request.length else FIRST_CHARACTERS
    else:
        text, main_end, size = document.text, len(document.text), VERBATIM_CHARACTERS
    if offset and offset >= len(text):
        raise Unreadable(f"The offset is past the end: there are {len(text)} characters.")

    stop = main_end if offset < main_end else len(text)
    end = _end_of_part(text, offset, min(size, request.length or size), stop)
    sections = []
    is_first_call = document.format is Format.PAGE and not (request.raw or offset or request.length)
    if is_first_call and end < stop and "`" in text[:stop]:
        opening_end = _end_of_part(text, 0, OPENING_CHARACTERS, stop)
        if sections := outline.sections_after(text[:stop], opening_end):
            end = opening_end
    notes = [document.warning]
    if end < stop:
        notes.append(f"There are {stop - end} more characters. To read on, use offset={end}.")
    elif end < len(text):
        notes.append(f"End of main content. For menus and the rest, use offset={end}.")
    elif download.truncated:
        notes.append(f"Only the first {MAX_MEGABYTES} MB were fetched.")
    part = text[offset:end]
    if sections:
        part = "\n".join([part.rstrip(), "", "Later sections (offset,length title):", *map(str, sections)])
        notes.insert(1, "To read one section, use its offset and length.")
    return "\n".join(
        [as_data(part.strip("\n")) if is_markup else part, *(f"[{note}]" for note in notes if note)]
    )


def _end_of_part(text: str, offset: int, size: int, stop: int) -> int:
    """At the end of a line, where there is one near."""
    end = min(offset + size, stop)
    if end < stop and (line_end := text.rfind("\n", end - size // 4, end)) > 0:
        return line_end + 1
    return end


def _readable(document: Document, url: str, truncated: bool) -> tuple[str, int]:
    """The text, and where its main content ends."""
    if document.format is Format.XML_FEED:
        if truncated:
            raise Unreadable(f"The feed is larger than {MAX_MEGABYTES} MB. Use raw to see its start.")
        entries = feeds.read(document).entries.values()
        text = "\n\n".join(entry.as_text(url) for entry in entries) or "The feed has no entries."
        return text, len(text)
    main, rest = pages.read(document.text, url)
    if not main:
        raise Unreadable("The page has no readable text. It may need JavaScript. Use raw to see its markup.")
    if not rest:
        return main, len(main)
    return f"{main}\n\n{rest}", len(main) + 2
