"""Turns what users' code returns into JSON. Times are spelt as Django's encoder spells them."""

import dataclasses
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from horus.sdk import django_project
from horus.sdk.text import as_text, clean_json, cut

MAX_RESULT_CHARACTERS = 512 * 1024


def encoded(output: object) -> Any:
    """Raises TypeError, ValueError or RecursionError for what JSON cannot hold."""
    value = clean_json(json.loads(json.dumps(output, default=as_json)))
    text = as_text(value)
    return value if len(text) <= MAX_RESULT_CHARACTERS else cut(text, MAX_RESULT_CHARACTERS)


def as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="milliseconds" if value.microsecond else "seconds").replace(
            "+00:00", "Z"
        )
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, date | Decimal | UUID) or django_project.is_lazy_text(value):
        return str(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def _duration(span: timedelta) -> str:
    sign, span = "-" if span < timedelta(0) else "", abs(span)
    hours, minutes, seconds = span.seconds // 3600, span.seconds // 60 % 60, span.seconds % 60
    fraction = f".{span.microseconds:06}" if span.microseconds else ""
    return f"{sign}P{span.days}DT{hours:02}H{minutes:02}M{seconds:02}{fraction}S"
