"""Amounts of US dollars: as a column, as input, and in a sentence."""

from decimal import Decimal
from typing import Any

from django.db import models
from rest_framework import serializers

_DIGITS, _PLACES = 14, 6


def column(verbose_name: str | None = None, help_text: str = "") -> "models.DecimalField[Any, Any]":
    return models.DecimalField(
        verbose_name, max_digits=_DIGITS, decimal_places=_PLACES, null=True, blank=True, help_text=help_text
    )


class Dollars(serializers.DecimalField):
    """Null is no limit or no price."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_DIGITS, _PLACES, allow_null=True, min_value=Decimal(0), **options)


def as_usd(amount: Decimal | float) -> str:
    return f"${amount:,.2f}" if amount == round(amount, 2) else f"${amount:,.6f}".rstrip("0")
