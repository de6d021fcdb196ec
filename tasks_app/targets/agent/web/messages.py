"""What passes between a worker and a reader's process. The worker imports none of the parsers."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_MEGABYTES = 5


class Unreadable(Exception):
    """The message says why, and holds no URL."""


class Download(NamedTuple):
    # Where it came from, after any redirects.
    url: str
    content_type: str
    content: bytes
    truncated: bool = False


class Excerpt(NamedTuple):
    """Asks for a part of a download's text. The answer is that part, ready for a model."""

    download: Download
    offset: int = 0
    raw: bool = False
    # The most characters to give. 0 is the usual size of a part.
    length: int = 0


class Content(NamedTuple):
    """All that is kept of a source: the keys of a feed's entries, or else its passages."""

    entries: list[str] | None = None
    passages: list[str] | None = None


class Comparison(NamedTuple):
    """Asks what is new in a download. The answer is a `Difference`."""

    download: Download
    seen: Content | None = None
    # What other runs, which have not ended, have already been given.
    in_hand: Sequence[Content] = ()
    secrets: Sequence[str] = ()


class Difference(NamedTuple):
    content: Content
    # For the model. Empty if nothing is new.
    news: str = ""
    # Something is not in `content`, and a later run must find it even if the source stays as it is.
    is_partial: bool = False
    # A flaw that did not stop the reading.
    warning: str | None = None
