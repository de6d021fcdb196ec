"""Pages and feeds as sites write them."""

import json
import re

HTML = {"Content-Type": "text/html; charset=utf-8"}
STORY = [
    f"On day {day} of the flood the council kept the lower bridge shut, and crews went on pumping the "
    "cellars of the old town, where the water still stood higher than in any year since records began."
    for day in range(1, 9)
]


def unmarked(text):
    """What stands between the tags that mark data, or else all of it."""
    found = re.search(r"<(data-\w+)>\n(.*)\n</\1>", text, re.S)
    return found[2] if found else text


def news_page(story=STORY, build="a1"):
    """An article in the usual wrapping. `build` is in every script, style and attribute."""
    menu = "".join(
        f'<li class="nav__item nav__item--{build}"><a href="/section/{n}?v={build}">Section {n}</a></li>'
        for n in range(60)
    )
    state = json.dumps([{"id": n, "slot": f"ad-{n}", "build": build} for n in range(500)])
    style = "".join(f".c{n}-{build}{{margin:{n}px;color:#333}}" for n in range(400))
    paragraphs = "".join(f'<p class="body-{build}">{text}</p>' for text in story)
    return f"""<!DOCTYPE html><html lang="en"><head><title>Flood | The Courier</title><style>{style}</style>
    <script nonce="{build}">window.state = {state}</script></head><body data-build="{build}">
    <nav><ul>{menu}</ul></nav><!-- {build} -->
    <div class="page"><div class="story"><h1>The river is still rising</h1>{paragraphs}
    <table><tr><th>Gauge</th><th>Metres</th></tr><tr><td>Weir</td><td>4.2</td></tr></table>
    <p {"hidden" * (build == "b2")}>See the
    <a href="../maps/flood?v={build}" title="{build}">flood map</a>.</p></div>
    <div class="more"><a href="/cats">Cat of the week</a></div></div>
    <footer>Printed at {build}</footer><script>track("{build}")</script></body></html>"""


def rss(*titles, body="About {}."):
    items = "".join(
        f"<item><title>{title}</title><link>https://news.example/{title}</link><guid>urn:{title}</guid>"
        f"<description>{body.format(title)}</description></item>"
        for title in titles
    )
    return f'<?xml version="1.0"?><rss version="2.0"><channel><title>News</title>{items}</channel></rss>'


def atom(*titles):
    entries = "".join(
        f'<entry><id>urn:{title}</id><title>{title}</title><link href="https://news.example/{title}"/>'
        f'<content type="html">&lt;p&gt;About {title}.&lt;/p&gt;</content></entry>'
        for title in titles
    )
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>{entries}</feed>'


def json_feed(*titles):
    items = [
        {
            "id": title,
            "title": title,
            "url": f"https://news.example/{title}",
            "content_text": f"About {title}.",
        }
        for title in titles
    ]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "title": "News", "items": items})
