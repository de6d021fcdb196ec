"""Turns HTML into Markdown.

Article extractors were measured and not used: they keep almost nothing of a front page, and drop parts of
reference pages. Here a guess at the main content decides only what comes first.
"""

import re
from collections import Counter
from typing import Any, NamedTuple
from urllib.parse import quote, urljoin

import lxml.html
from lxml import etree
from lxml.html import HtmlElement
from markdownify import ATX, MarkdownConverter

from tasks_app.targets.agent.web.messages import Unreadable

_NOT_TEXT = ("script", "style", "template", "svg", "iframe", "select", "video", "audio")
_FURNITURE = "//nav | //*[self::footer or self::aside][not(ancestor::main or ancestor::article)]"
_FURNITURE_BY_ATTRIBUTE = (
    "//*[@hidden or @role='navigation' or @role='contentinfo' or @role='search' or @role='dialog']"
)
_MENU_NAME = re.compile("nav|menu|footer|sidebar|breadcrumb|share|social", re.I)
_LAYOUT_TABLES = "//table[.//table or .//h1 or .//h2]"
_TABLE_PARTS = "tr | tr/* | */tr | */tr/*"
# markdownify would join these to the text beside them.
_BLOCKS = ("main", "header", "footer", "nav", "aside", "form", "details", "summary", "address", "center")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
# Some themes draw the mark with an icon font, whose characters are in the private use area.
_PERMALINK = re.compile("[¶#🔗\ue000-\uf8ff]")
_INLINE = {"a", "b", "code", "em", "font", "i", "span", "strong"}
_TARGET = r"\]\((?:https?|mailto):[^\s()]*\)"
_LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)" + _TARGET)

# Shorter runs of text are labels, and not sentences.
PROSE_BYTES = 80
# The main content is the smallest element with this share of the page's prose.
MAIN_SHARE = 0.8


class Page(NamedTuple):
    main: str
    # Menus, teasers and whatever else stands around it.
    rest: str


def read(html: str, url: str) -> Page:
    root = _parse(html)
    title = " ".join((root.findtext("head/title") or "").split())
    menus = _menus(root)
    _simplify(root, url)
    furniture = lxml.html.Element("div")
    for element in [*root.xpath(f"{_FURNITURE} | {_FURNITURE_BY_ATTRIBUTE}"), *menus]:
        if root in element.iterancestors():
            furniture.append(_taken_out(element))
    content = _main_content(root, title)
    if content is not root:
        _taken_out(content)
    _unlink_repeats(content)
    main, *rest = [_markdown(each) for each in dict.fromkeys((content, root, furniture))]
    if not main:
        main, rest = _joined(rest), []
    return Page(main and _joined([title and f"Title: {title}", main]), _joined(rest))


def passages(html: str, url: str) -> list[str]:
    """The lines of a page without its furniture. No attribute has a say in them, but for links' targets."""
    root = _parse(html)
    _simplify(root, url, keep=())
    for element in root.xpath(_FURNITURE):
        element.drop_tree()
    parts = [main for main in root.xpath("//main[not(ancestor::main)]") if main.text_content().strip()]
    return [line for part in parts or [root] for line in _markdown(part).splitlines() if line.strip()]


def fragment(html: str, url: str) -> str:
    root = _parse(html)
    _simplify(root, url)
    return _markdown(root)


def without_links(markdown: str) -> str:
    return _LINK.sub(r"\1", markdown)


def wording(passage: str) -> str:
    """What counts in a comparison. A link may begin in one passage and end in another."""
    return re.sub(rf"{_TARGET}|[\[\]]", "", passage)


def absolute(link: str, base: str) -> str | None:
    """None for what leads nowhere else. The base's query, which may be secret, is never passed on."""
    link = link.strip()
    try:
        target = urljoin(base.partition("?")[0], link)
    except ValueError:
        return None
    if not link or link.startswith("#") or not target.startswith(("http://", "https://", "mailto:")):
        return None
    return re.sub(r"[\s()]", lambda found: quote(found[0]), target)


def _parse(html: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    # Browsers show what follows these two tags, and lxml would drop it.
    html = re.sub(r"</(?:body|html)\s*>|[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", html, flags=re.I)
    root = etree.fromstring(html.encode(errors="replace") or b" ", parser)
    if fatal := parser.error_log.filter_from_fatals():
        if fatal[0].type == etree.ErrorTypes.ERR_NO_MEMORY:
            raise MemoryError
        raise Unreadable("Its HTML is nested too deeply, or is otherwise beyond repair.")
    if root is None:
        return lxml.html.Element("html")
    etree.strip_elements(root, *_NOT_TEXT, with_tail=False)
    return root


def _simplify(
    root: HtmlElement, url: str, keep: tuple[str, ...] = ("role", "hidden", "colspan", "start")
) -> None:
    base = absolute(root.xpath("string(//base/@href)"), url) or url
    etree.strip_elements(root, "title", "meta", "link", "base", with_tail=False)
    # Where a page has no body tag, lxml leaves some of its content in the head.
    for head in root.findall("head"):
        head.tag = "div"
    for table in root.xpath(_LAYOUT_TABLES):
        for part in (table, *table.xpath(_TABLE_PARTS)):
            part.tag = "div"
    for element in root.iter():
        kept = {name: element.attrib[name] for name in keep if name in element.attrib}
        if element.tag == "a" and (target := absolute(element.get("href", ""), base)):
            kept["href"] = target
        element.attrib.clear()
        element.attrib.update(kept)
    for link in root.xpath("//a[not(@href)][string-length() = 1]"):
        if _PERMALINK.match(link.text_content()):
            link.drop_tree()


def _unlink_repeats(part: HtmlElement) -> None:
    """Within a section only, because each may be read by itself."""
    seen: set[tuple[str | None, str]] = set()
    for element in part.iter("a", *_HEADINGS):
        if element.tag != "a":
            seen.clear()
        elif (link := (element.get("href"), _text(element))) in seen:
            element.attrib.pop("href", None)
        else:
            seen.add(link)


def _menus(root: HtmlElement) -> list[HtmlElement]:
    """Blocks of little but links, which stand above the headline or are named for what they are."""
    headlines = root.xpath("//h1[not(.//a)][normalize-space()]")
    above = set(headlines[0].xpath("preceding::ul")) if headlines else set()
    return [
        block
        for block in root.iter("div", "ul", "section")
        if (block in above or _MENU_NAME.search(f"{block.get('class')} {block.get('id')}"))
        and block.find(".//h1") is None
        and sum(map(_size, block.iter("a"))) > _size(block) / 2
    ]


def _text(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def _size(element: HtmlElement) -> int:
    return len(_text(element).encode())


def _main_content(root: HtmlElement, title: str) -> HtmlElement:
    prose: Counter[HtmlElement] = Counter()
    # Backwards, so that children come before their parents.
    for element in reversed(list(root.iter())):
        if element.tag not in _INLINE:
            own = "".join(element.xpath("text() | *[self::span or self::font]/text()", smart_strings=False))
            size = len(" ".join(own.split()).encode())
            prose[element] += size if size >= PROSE_BYTES else 0
        if element.tag != "a" and (parent := element.getparent()) is not None:
            prose[parent] += prose[element]
    declared = root.xpath("//main | //*[@role='main']")
    content = declared[0] if len(declared) == 1 else root
    # On a page of headlines or figures, the only prose may be the small print.
    if prose[content] < _size(content) / 5:
        return content
    enough = max(MAIN_SHARE * prose[content], 1)
    # A reference page may have prose in only one of its sections. Its heading and its code mark the others.
    landmarks = {each for each in content.iter("h2", "pre") if each.tag == "pre" or _text(each) == title}
    best = content
    while inner := [child for child in best if prose[child] >= enough and _has_several_parts(child)]:
        if best.find("h1") is not None or landmarks.difference(inner[0].iter("h2", "pre")):
            break
        best = inner[0]
    return best


def _has_several_parts(element: HtmlElement) -> bool:
    """One paragraph, list or table is never all of the content: short lines beside it belong to it."""
    return element.tag in ("body", "div", "section", "article", "main", "form", "center") and len(element) > 0


def _taken_out(element: HtmlElement) -> HtmlElement:
    element.drop_tree()
    element.tail = None
    return element


class _Converter(MarkdownConverter):
    def convert_a(self, el: Any, text: str, parent_tags: set[str]) -> str:
        """A link around whole blocks, such as a teaser, is a block too."""
        link = super().convert_a(el, text, parent_tags)  # type: ignore[misc]
        return f"\n\n{link}\n\n" if "\n\n" in text else link


def _markdown(element: HtmlElement) -> str:
    for block in element.iter(*_BLOCKS):
        block.tag = "div"
    converter = _Converter(
        bs4_options="lxml",
        heading_style=ATX,
        bullets="-",
        strip=["img", "b", "strong", "i", "em"],
        autolinks=False,
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        # Joins the lines of the markup, and breaks none.
        wrap=True,
        wrap_width=None,
    )
    text = converter.convert(lxml.html.tostring(element, encoding="unicode", with_tail=False))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.splitlines())).strip()


def _joined(texts: list[str]) -> str:
    return "\n\n".join(filter(None, texts))
