"""Talks to a channel's service through Apprise, which is slow to import and so loads on first use."""

import logging
import re
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING
from urllib.parse import unquote

from horus.core.text import cut, one_line, redact
from tasks_app.targets.delivery.formats import Content, inert, without_mentions
from tasks_app.targets.delivery.splitting import split

if TYPE_CHECKING:
    from apprise import NotifyBase, NotifyFormat, NotifyLogEntry

MAX_REASON_CHARACTERS = 500

# Apprise sends these plain text, which they show as Markdown.
_READ_MARKDOWN = {"Mattermost", "Zulip", "Stoat", "Fluxer", "Nextcloud Talk"}
# Slack takes more, but advises this.
_LIMITS = {"Slack": 4000}
_DISCORD_SUPPRESS_EMBEDS = 4
_REPLY = re.compile(r"""Response Details:\s*(?:b(['"]))?(.*?)(?(1)\1)\Z""", re.DOTALL)


def service_at(url: str) -> "NotifyBase | None":
    from apprise import Apprise, AppriseAsset

    _capture_logs()
    try:
        # Without the mask, Apprise has services load its icons from GitHub.
        return Apprise.instantiate(url, asset=AppriseAsset(image_url_mask=""))
    # It catches what a service raises as it is made, but not as it parses the URL.
    except Exception:
        return None


def names_a_file(url: str) -> bool:
    """Some services take a key or a message's template from a file, and may send on what they read."""
    from apprise import AppriseAttachment
    from apprise.plugins import url_to_dict

    _capture_logs()
    try:
        options = url_to_dict(url) or {}  # type: ignore[no-untyped-call]
    # Each service parses its own URLs, and may raise anything.
    except Exception:
        return False
    if any(options.get(name) for name in ("keyfile", "subfile", "pgp_key", "pgp_privkey")):
        return True
    # For other services, a template is the name of one that they keep.
    return bool(options.get("template")) and isinstance(
        getattr(service_at(url), "template", None), AppriseAttachment
    )


def send(url: str, content: Content) -> str | None:
    """Returns why the service did not take it, or None if it did."""
    from apprise import Apprise, NotifyFormat, OverflowMode
    from apprise.plugins.discord import NotifyDiscord

    if (service := service_at(url)) is None:
        return "Apprise cannot use its URL."
    parts = [content]
    if "overflow=" not in url:
        limit = min(service.body_maxlen, _LIMITS.get(str(service.service_name), service.body_maxlen))
        parts = split(content, limit)
        # For a part that its formatting has made much longer.
        service.overflow_mode = OverflowMode.SPLIT
    # Discord would fetch and show what a link points at. With these options the message is itself an embed.
    if isinstance(service, NotifyDiscord) and not re.search("(flags|format|template)=", url):
        service.flags = _DISCORD_SUPPRESS_EMBEDS
    for part in parts:
        format, body = _body_for(service, part)
        title = inert(part.subject)
        # For a service without titles, Apprise puts it in the body as it is.
        if format == NotifyFormat.HTML and service.title_maxlen <= 0:
            title = escape(title)
        with Apprise(service).notify(body, title, body_format=format, log_level=logging.DEBUG) as result:
            if not result:
                return _reason(list(result.logs()), url)
    return None


def _body_for(service: "NotifyBase", content: Content) -> "tuple[NotifyFormat, str]":
    from apprise import NotifyFormat

    if service.resolve_format() == NotifyFormat.HTML:
        return NotifyFormat.HTML, without_mentions(content.as_html())
    if service.resolve_format(NotifyFormat.MARKDOWN) == NotifyFormat.MARKDOWN:
        return NotifyFormat.MARKDOWN, inert(content.as_markdown())
    reads_markdown = str(service.service_name) in _READ_MARKDOWN
    return NotifyFormat.TEXT, inert(content.as_markdown() if reads_markdown else content.as_text())


def _reason(log: "Sequence[NotifyLogEntry]", url: str) -> str:
    """Apprise's first complaint, and the service's reply, which it logs next."""
    complaints = (at for at, entry in enumerate(log) if entry.level in ("WARNING", "ERROR"))
    if (first := next(complaints, None)) is None:
        return "It gave no reason."
    replies = (_REPLY.match(entry.message) for entry in log[first + 1 : first + 2])
    reason = " ".join([log[first].message, *(reply[2] for reply in replies if reply)])
    # Whoever reads this may not read the URL, any part of which may be a token.
    parts = re.split("[/:@?&=,]", url.partition("://")[2])
    return cut(one_line(redact(reason, [*parts, *map(unquote, parts)])), MAX_REASON_CHARACTERS)


def _capture_logs() -> None:
    """Apprise tells why it failed only in its log, which quotes URLs and so must go nowhere else."""
    logger = logging.getLogger("apprise")
    logger.propagate = False
    logger.setLevel(logging.DEBUG)
