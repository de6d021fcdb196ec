"""A model's Markdown as HTML that runs nothing and loads nothing, or as plain text."""

import re
from functools import lru_cache
from html import escape
from textwrap import indent

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.tree import SyntaxTreeNode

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


def to_page_html(text: str) -> str:
    """On a page, tables and code may scroll, so the keyboard has to reach them."""
    return re.sub("<(table|pre)>", r'<\1 tabindex="0">', to_html(text))


# An open conversation is read again every few seconds.
@lru_cache(maxsize=256)
def _rendered(text: str) -> str:
    return str(_markdown.render(text))


def to_text(text: str) -> str:
    return text if len(text) > MAX_CHARACTERS else _plain(SyntaxTreeNode(_markdown.parse(text)))


def _plain(node: SyntaxTreeNode) -> str:
    parts = [_plain(child) for child in node.children]
    match node.type:
        case "text" | "code_inline" | "code_block" | "fence":
            return node.content.removesuffix("\n")
        case "softbreak" | "hardbreak":
            return "\n"
        case "link":
            label, url = "".join(parts), node.attrs.get("href")
            return f"{label} ({url})" if url and url != label else label
        case "root":
            return "\n\n".join(filter(None, parts))
        case "blockquote":
            return indent("\n\n".join(parts), "> ")
        case "list_item":
            return f"{node.info}{node.markup if node.info else '•'} " + "\n".join(parts).replace("\n", "\n  ")
        case "bullet_list" | "ordered_list" | "table" | "thead" | "tbody":
            return "\n".join(parts)
        case "tr":
            return " | ".join(parts)
    return "".join(parts)
