from html.parser import HTMLParser

from hypothesis import example, given, settings
from hypothesis import strategies as st

from horus.core.api.markdown import MAX_CHARACTERS, to_html

TAGS = "p br hr h1 h2 h3 h4 h5 h6 strong em s code pre blockquote ul ol li table thead tbody tr th td a"
ATTRIBUTES = "href title target rel start class data-align"
PIECES = [
    *'[]()<>!"`*#|\\ \n',
    "](",
    "![x](",
    "```",
    "[x]: ",
    "<script>",
    "<img src=x onerror=x>",
    "javascript:x",
    "JaVa&#x53;cript:x",
    "data:image/png;base64,AA",
    "https://a.example/",
    "//a.example",
    "|a|\n|-:|\n",
]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example("[x](javascript:alert(1)) <javascript:alert(1)> [y](JaVa&#x53;cript:x) [z](/logout) [e]()")
@example("![x](https://a.example/x.png) ![y](data:image/png;base64,AA)")
@example("<script>" * MAX_CHARACTERS)
def test_nothing_runs_or_loads(text):
    for tag, attributes in Tags(to_html(text)).found:
        assert tag in TAGS.split() and set(attributes) <= set(ATTRIBUTES.split())
        assert "href" not in attributes or attributes["href"].startswith("https://")


def test_tables_code_and_links_are_rendered():
    found = Tags(to_html("|n|\n|-:|\n|`1`|\n\n[more](https://a.example/)")).found
    link = {"href": "https://a.example/", "target": "_blank", "rel": "noopener noreferrer nofollow"}
    assert ("td", {"data-align": "right"}) in found and ("code", {}) in found and ("a", link) in found


def test_a_very_long_answer_is_shown_as_written():
    text = "**a** " * MAX_CHARACTERS
    assert to_html(text) == f"<pre>{text}</pre>"
