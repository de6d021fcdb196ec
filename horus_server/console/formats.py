"""Values as the console shows them. Every function that returns markup escapes what it is given."""

import json
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any

from django.db.models import Model
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import mark_safe

from horus.core import clock
from horus.core.api import markdown
from horus.core.text import printable
from tasks_app.models import WaitingFor

NOTHING = "—"
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_TONES = {
    "good": ("active", "alive", "completed", "succeeded"),
    "bad": ("error", "failed", "interrupted", "silent", "suspended"),
    "ask": ("needs answer", "needs approval"),
    "busy": (
        "answered",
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
    return format_html('<div class="h-prose">{}</div>', mark_safe(markdown.to_html(printable(text))))


def span(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 10:
        return f"{seconds:.1f} s"
    return _roughly(seconds)


def _roughly(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    return f"{seconds / size:,.0f} {unit}"


def exact(moment: datetime, zone: tzinfo = UTC) -> str:
    local = moment.astimezone(zone)
    return local.strftime(f"%a {local.day} %b %Y, %H:%M{':%S' if local.second else ''} %Z")


def relative(moment: datetime | None, zone: tzinfo = UTC) -> str:
    if moment is None:
        return NOTHING
    ahead = (moment - timezone.now()).total_seconds()
    words = "now" if abs(ahead) < 1 else f"in {_roughly(ahead)}" if ahead > 0 else f"{_roughly(-ahead)} ago"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', clock.iso(moment), exact(moment, zone), words
    )


def dated(moment: datetime | None, zone: tzinfo = UTC) -> str | None:
    return stacked(exact(moment, zone), relative(moment, zone)) if moment else None


def dollars(amount: Decimal | float | None) -> str:
    if amount is None:
        return "unknown"
    if 0 < amount < Decimal("0.0001"):
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < Decimal("0.1") else f"${amount:,.2f}"


def spending(spent: Decimal | None, budget: Decimal | None) -> str:
    if budget is None:
        return dollars(spent) if spent else NOTHING
    spent = spent or Decimal()
    meter = format_html(
        '<span class="h-meter h-{}"><i style="width:{}%"></i></span>',
        "bad" if spent >= budget else "busy",
        100 if spent >= budget else round(100 * spent / budget),
    )
    return stacked(f"{dollars(spent)} of {dollars(budget)}", meter)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
