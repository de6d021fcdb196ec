"""A model's Markdown as HTML that runs nothing and loads nothing."""

from functools import lru_cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore

# Longer text is shown as it was written, so that no answer can keep a web thread busy.
MAX_CHARACTERS = 50_000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _set_attributes(state: StateCore) -> None:
    for block in state.tokens:
        # A column's alignment comes as a style, which a Content-Security-Policy refuses.
        if style := block.attrs.pop("style", None):
            block.attrs["data-align"] = str(style).removeprefix("text-align:")
        for token in block.children or ():
            if token.type == "link_open":
                opened_apart = {**token.attrs, "target": "_blank", "rel": "noopener noreferrer nofollow"}
                token.attrs = opened_apart if token.attrs["href"] else {}


# Without its rule, an image is read as a link.
_markdown = _Markdown("js-default", {"html": False, "breaks": True, "maxNesting": 20}).disable("image")
_markdown.core.ruler.push("attributes", _set_attributes)


def to_html(text: str) -> str:
    return f"<pre>{escape(text)}</pre>" if len(text) > MAX_CHARACTERS else _rendered(text)


# An open conversation is read again every few seconds.
@lru_cache(maxsize=256)
def _rendered(text: str) -> str:
    return str(_markdown.render(text))
