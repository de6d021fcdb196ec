"""Values as the console shows them. Every function that returns markup escapes what it is given."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from horus.core import clock
from horus.core.api import markdown
from horus.core.text import printable
from horus_server.console import viewer_zone
from tasks_app.models import WaitingFor
from tasks_app.spending.totals import Sums

NOTHING = "—"
_NEAR = timedelta(hours=2)
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_TONES = {
    "good": ("active", "alive", "completed", "succeeded"),
    "bad": (
        *("error", "failed", "failing", "inbox full", "interrupted", "not delivered", "out of budget"),
        *("owner inactive", "silent", "suspended", "used up"),
    ),
    "ask": ("needs answer", "needs approval", "unpriced"),
    "busy": (
        "answered",
        "erasing",
        "pending",
        "queued",
        "running",
        "stopping",
        *(f"waiting for {what}" for what in WaitingFor.values),
    ),
}


def address(model: type[Model], page: str = "changelist", pk: Any = None, **query: Any) -> str:
    name = f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}"
    return reverse(name, args=None if pk is None else [pk], query=query)


def anchor(url: str, text: Any) -> str:
    return format_html('<a class="h-link" href="{}">{}</a>', url, text)


def link(row: Model, text: Any = None) -> str:
    return anchor(address(type(row), "change", row.pk), text or row)


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "idle")


def badge(state: str) -> str:
    return format_html('<span class="h-badge h-{}">{}</span>', tone(state), state)


def badges(states: Iterable[str]) -> str:
    each = format_html_join("", "{}", ((badge(state),) for state in states))
    return each and format_html('<span class="h-badges">{}</span>', each)


def stacked(main: Any, aside: Any) -> str:
    return format_html('<span class="h-stack"><span>{}</span><small>{}</small></span>', main, aside or "")


def muted(text: str) -> str:
    return format_html('<span class="h-muted">{}</span>', text) if text else NOTHING


def block(value: Any) -> str | None:
    """Text or JSON of any length. It can take the focus, so that a keyboard can scroll it."""
    if value in (None, "", [], {}):
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    style = "h-text" if isinstance(value, str) else "h-text h-code"
    return format_html('<pre class="{}" tabindex="0">{}</pre>', style, printable(text))


def prose(text: str) -> str:
    """An agent's Markdown."""
    return format_html('<div class="h-prose">{}</div>', mark_safe(markdown.to_page_html(printable(text))))


def span(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    return _roughly(seconds)


def _roughly(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return f"{seconds / size:,.0f} {unit}"


def exact(moment: datetime, zone: tzinfo | None = None) -> str:
    """In the viewer's zone, unless another is given."""
    local = moment.astimezone(zone or viewer_zone.current())
    return local.strftime(f"%a {local.day} %b %Y, %H:%M{':%S' if local.second else ''} %Z")


def relative(moment: datetime | None, zone: tzinfo | None = None) -> str:
    """A near time by its distance, and any other by its date: "in 3 days" suggests the wrong day.

    The tooltip is in `zone`.
    """
    if moment is None:
        return NOTHING
    now, local = timezone.now(), moment.astimezone(viewer_zone.current())
    date = local.strftime(f"%a {local.day} %b{'' if local.year == now.year else ' %Y'}, %H:%M %Z")
    words = _distance(moment) if abs(moment - now) < _NEAR else date
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', clock.iso(moment), exact(moment, zone), words
    )


def _distance(moment: datetime) -> str:
    ahead = (moment - timezone.now()).total_seconds()
    days, hours = divmod(int(abs(ahead)) // 3600, 24)
    length = f"{days} d {hours} h" if 2 <= days < 7 and hours else _roughly(abs(ahead))
    return "now" if abs(ahead) < 1 else f"in {length}" if ahead > 0 else f"{length} ago"


def dated(moment: datetime | None, zone: tzinfo | None = None) -> str | None:
    return stacked(exact(moment, zone), _distance(moment)) if moment else None


def dollars(amount: Decimal | float | None) -> str:
    if amount is None:
        return "Unpriced"
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < Decimal("0.1") else f"${amount:,.2f}"


def cost(known: Decimal | int | None, unpriced_calls: int) -> str:
    """A sum that leaves calls out says so."""
    if not unpriced_calls:
        return dollars(known or 0)
    return f"{dollars(known)} + unpriced" if known else dollars(None)


def meter(sums: Sums, limit: Decimal) -> str:
    parts = {"busy": sums.spent, "ask": sums.written_off, "idle": sums.reserved}
    whole = max(limit, sum(parts.values()))
    widths = ((tone, f"{100 * part / whole:.1f}") for tone, part in parts.items() if part)
    bars = format_html_join("", '<i class="h-{}" style="width:{}%"></i>', widths)
    return format_html('<span class="h-meter">{}</span>', bars)


def spending(sums: Sums, limit: Decimal | None) -> str:
    """For a cell. Under a budget, what is written off or reserved is shown apart from what is spent."""
    spent = cost(sums.spent, sums.unpriced_calls)
    if limit is None:
        return spent if sums.spent or sums.unpriced_calls else NOTHING
    others = {"written off": sums.written_off, "reserved": sums.reserved}
    aside = ", ".join(f"{dollars(amount)} {what}" for what, amount in others.items() if amount)
    return stacked(f"{spent} of {dollars(limit)}", format_html("{}{}", meter(sums, limit), aside))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
