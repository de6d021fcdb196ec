"""What counts as new in a page or a feed."""

import re

import pytest

from tasks_app.targets.agent.web.changes import MAX_NEWS_CHARACTERS, compare
from tasks_app.targets.agent.web.messages import Comparison, Download, Unreadable
from tests.support.web_pages import STORY, atom, json_feed, news_page, rss, unmarked


def look(content, after=None, kind="text/html"):
    content = content.encode() if isinstance(content, str) else content
    return compare(Comparison(Download("https://news.example/", kind, content), after and after.content))


def titles(difference):
    return re.findall("^## (.*)", difference.news, re.M)


@pytest.mark.parametrize("feed", [rss, atom, json_feed])
def test_only_a_feeds_new_entries_are_news(feed):
    first = look(feed("One", "Two"))
    assert titles(first) == ["One", "Two"]
    assert not look(feed("Two", "One"), first).news
    assert not look(feed("One", "Two").replace("About", "Corrected:"), first).news
    assert (
        unmarked(look(feed("Two", "Three"), first).news)
        == "## Three\nhttps://news.example/Three\nAbout Three."
    )
    assert not look(feed()).news


@pytest.mark.parametrize("guid", ["", "<guid>same</guid>"])
def test_entries_without_an_id_of_their_own_are_told_apart(guid):
    def feed(*names):
        return re.sub("<link>.*?</guid>", f"<link>https://news.example/</link>{guid}", rss(*names))

    assert titles(look(feed("Three", "Two", "One"), look(feed("One", "Two")))) == ["Three"]


def test_a_flood_of_entries_is_shortened_and_the_rest_waits_but_an_archive_does_not():
    many = rss(*(f"Entry-{n}" for n in range(600)), body=STORY[0])
    second = look(many, look(rss()))
    third = look(many, second)
    assert second.is_partial and len(unmarked(second.news)) <= MAX_NEWS_CHARACTERS
    assert titles(second) + titles(third) == [f"Entry-{n}" for n in range(600)] and not third.is_partial

    assert "older ones are left out" in (first := look(many)).news and not look(many, first).news


@pytest.mark.parametrize(
    ("declared", "codec"),
    [("utf-8", "utf-8-sig"), ("utf-16", "utf-16"), ("iso-8859-1", "latin-1"), ("", "cp1252"), ("", "utf-8")],
)
def test_a_feed_is_read_in_its_encoding(declared, codec):
    feed = rss("Café").replace("?>", f' encoding="{declared}"?>' if declared else "?>")
    found = look(feed.encode(codec), kind="application/xml")
    assert (titles(found), found.warning) == (["Café"], None)


def test_a_sloppy_feed_is_read_and_its_flaw_is_said():
    found = look("\n" + rss("One", body="Fish & chips&nbsp;now"))
    assert "Fish & chips" in found.news and "not well-formed" in found.warning


def test_a_sloppy_entry_does_not_make_the_others_new():
    old = "p=1&amp;copy=&quot;2"
    assert titles(look(rss("Fish & chips", old), look(rss(old)))) == ["Fish & chips"]


def test_a_feeds_entities_read_no_file_and_do_not_multiply(tmp_path):
    (file := tmp_path / "file").write_text("private")
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">\n' for n in range(9))
    doctype = f'\n<!DOCTYPE rss [\n<!ENTITY e0 "ha">\n{entities}<!ENTITY f SYSTEM "{file.as_uri()}">\n]>\n'
    news = look(rss("One", body="&f; &e9;").replace("?>", f"?>{doctype}")).news
    assert "## One" in news and "private" not in news and len(news) < 500


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        (rss("One", "Two")[:-60], "text/xml", "cut short"),
        ("Try later.", "application/rss+xml", "not XML"),
        (json_feed("One")[:-9], "application/feed+json", "cut short"),
        ('{"version": "https://jsonfeed.org/version/1", "items": 3}', "", "not a list"),
        ("<script>start()</script>", "text/html", "no readable text"),
        ("", "text/plain", "empty"),
        ("word " * 300_000, "text/plain", "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_broken_is_not_taken_as_unchanged(content, kind, cause):
    with pytest.raises(Unreadable, match=cause):
        look(content, kind=kind)


def test_a_page_in_place_of_a_feed_is_not_news():
    with pytest.raises(Unreadable, match="was a feed"):
        look("<p>Are you human?", look(rss("One")))


def test_scripts_styles_and_attributes_are_not_changes():
    first = look(news_page())
    assert STORY[-1] in first.news
    assert not look(news_page(build="b2").replace("the lower", "the\n  <b>lower</b>"), first).news


def test_a_link_around_a_whole_teaser_keeps_to_its_own_lines_and_its_target_is_no_change():
    def page(visit, *names):
        return "".join(f'<a href="/{n}?v={visit}"><h2>{n}</h2><p>About {n}.</p></a>' for n in names)

    first = look(page(1, "One", "Two"))
    assert not look(page(2, "One", "Two"), first).news
    lines = look(page(2, "New", "One", "Two"), first).news.splitlines()
    changed = [line for line in lines if line.startswith(("+", "-"))]
    assert changed == ["+ [## New", "+ About New.](https://news.example/New?v=2)"]


def test_a_links_target_in_plain_text_is_a_change():
    first = look("[Latest](https://shop.example/v1)", kind="text/plain")
    assert "/v2" in look("[Latest](https://shop.example/v2)", first, "text/plain").news


def test_a_page_that_leaves_out_its_body_tag_is_read_whole():
    page = "<!doctype html><title>Status</title><section>Mail is {}.</section><p>Thanks.".format
    assert "+ Mail is down." in look(page("down"), look(page("up"))).news


@pytest.mark.parametrize(
    "content",
    [
        "<html><p>Your key is hush&#x2F;hush",
        r'{"key": "hush\/hush"}',
        rss("One", body="Your key is hush&amp;#x2F;hush"),
        json_feed("hush/hush").replace("/", r"\/"),
    ],
    ids=["page", "json", "rss", "json feed"],
)
def test_a_secret_is_masked_however_the_source_escapes_it(content):
    download = Download("https://news.example/", "", content.encode())
    found = compare(Comparison(download, secrets=["hush/hush"]))
    assert "***" in found.news and "hush" not in str(found)


def test_a_changed_passage_comes_with_its_heading_and_neighbours():
    story = [*STORY[:4], "The bridge is open.", *STORY[5:]]
    assert unmarked(look(news_page(story), look(news_page())).news).splitlines() == [
        "  # The river is still rising",
        f"  {STORY[3]}",
        "+ The bridge is open.",
        f"- {STORY[4]}",
        f"  {STORY[5]}",
    ]


def test_a_removal_and_a_swap_are_changes():
    status = "<h3>API</h3><p>{}</p><h3>Mail</h3><p>{}</p>".format
    first = look(status("up", "down"))
    assert "+ down" in look(status("down", "up"), first).news
    assert "- down" in look(status("up", ""), first).news


def test_json_is_compared_by_value():
    first = look('{"a": 1, "b": 2}')
    assert not look('{"b":2,"a":1}', first).news
    assert '+  "b": 3' in look('{"a": 1, "b": 3}', first).news


def test_a_change_at_the_end_of_an_endless_line_is_shown():
    line = "<row>1</row>" * 9000
    assert "<row>2</row>" in look(f"{line}<row>2</row>", look(line, kind="text/xml"), "text/xml").news
