"""Budgets for a person to read. They arrive in the API's shape."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from horus.core.money import as_usd
from tasks_app.spending.totals import Periods

BUDGET_HEADINGS = tuple(f"{period} budget" for period in Periods._fields)


def budget_label(budget: Mapping[str, Any]) -> str:
    """On a schedule's page, where its own take the place of the bare limits."""
    whose = "" if budget["holder"] == "schedule" else f"{budget['holder']}'s "
    return f"{whose}{budget['period']} budget"


def budget_text(budget: Mapping[str, Any]) -> str:
    limit, spent, reserved, written_off = (
        as_usd(Decimal(str(budget[f"{name}_usd"]))) for name in ("limit", "spent", "reserved", "written_off")
    )
    return f"{limit} ({spent} spent, {reserved} reserved, {written_off} written off)"


def budget_cells(budgets: Sequence[Mapping[str, Any]]) -> list[str | None]:
    """One holder's, under `BUDGET_HEADINGS`."""
    texts = {budget["period"]: budget_text(budget) for budget in budgets}
    return [texts.get(period) for period in Periods._fields]
