"""Running totals of the ledger, so that reading what a budget has used costs the same however long it is.

Each tenant, account and schedule has a row for each UTC day, so a month is 31 rows at most. A run has one.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from horus.core.db import bulk, sql
from tasks_app.models import Reservation, Total, Usage
from tasks_app.spending.usage import start_of_day, start_of_month

PLACES = 10
# The day of a run's row, which thereby lies within every period.
_ALWAYS = date.max


class Holder(StrEnum):
    TENANT = "tenant"
    ACCOUNT = "account"
    SCHEDULE = "schedule"
    RUN = "run"

    @property
    def column(self) -> str:
        """Of usage and reservations."""
        return "owner_id" if self == Holder.ACCOUNT else f"{self}_id"

    def key(self, id: UUID | int) -> str:
        return f"{self} {str(id).replace('-', '')}"


class Sums(NamedTuple):
    spent: Decimal = Decimal(0)
    # For calls in flight.
    reserved: Decimal = Decimal(0)
    # Reserved for calls that ended without telling their cost.
    written_off: Decimal = Decimal(0)
    unpriced_calls: int = 0


class Periods(NamedTuple):
    """For a run, both hold all that it has cost."""

    daily: Sums = Sums()
    monthly: Sums = Sums()


def change(*, added: Iterable[Usage | Reservation] = (), removed: Iterable[Usage | Reservation] = ()) -> None:
    """Reservations count as written off. Call it once in a transaction, after taking every other lock."""
    rows: dict[tuple[str, date], dict[str, Any]] = defaultdict(
        lambda: {"spent_usd": 0, "written_off_usd": 0, "unpriced_calls": 0}
    )
    for sign, entries in ((1, added), (-1, removed)):
        for entry in entries:
            column = "spent_usd" if isinstance(entry, Usage) else "written_off_usd"
            column, amount = ("unpriced_calls", 1) if entry.cost_usd is None else (column, entry.cost_usd)
            day = entry.created_at.astimezone(UTC).date()
            for holder in Holder:
                if (id := getattr(entry, holder.column)) is not None:
                    rows[holder.key(id), _ALWAYS if holder == Holder.RUN else day][column] += sign * amount
    bulk.add_up(Total, [{"holder": key, "day": day, **sums} for (key, day), sums in rows.items()])


def read(keys: Collection[str], now: datetime, but: UUID | None = None) -> Mapping[str, Periods]:
    """By `Holder.key`. `but` is a reservation to leave out."""
    found: dict[str, Periods] = defaultdict(Periods)
    if not keys:
        return found
    today, month = start_of_day(now), start_of_month(now)
    rows = sql.prepared_rows(
        _READ,
        keys=json.dumps(list(keys)),
        but=(but or UUID(int=0)).hex,
        today=today.date().isoformat(),
        first_day=month.date().isoformat(),
        midnight=sql.parameter(today),
        month_start=sql.parameter(month),
    )
    for key, *sums in rows:
        found[key] = Periods(_sums(*sums[:4]), _sums(*sums[4:]))
    return found


def ever_charged(keys: Collection[str]) -> set[str]:
    return {key for (key,) in sql.rows(_EVER_CHARGED, keys=json.dumps(list(keys)))}


def as_decimal(usd: Decimal | float) -> Decimal:
    """SQLite hands amounts back as floats."""
    return round(Decimal(str(usd)), PLACES)


def _sums(spent: Any, reserved: Any, written_off: Any, unpriced_calls: Any) -> Sums:
    return Sums(as_decimal(spent), as_decimal(reserved), as_decimal(written_off), int(unpriced_calls))


def _reservations_of(holder: Holder, among_keys: str) -> str:
    key = f"'{holder} ' || REPLACE(CAST({holder.column} AS text), '-', '')"
    is_run = holder == Holder.RUN
    return f"""
        SELECT {key}, {is_run} OR created_at >= %(midnight)s, 0,
               CASE WHEN in_flight THEN cost_usd ELSE 0 END, CASE WHEN in_flight THEN 0 ELSE cost_usd END, 0
        FROM untotalled WHERE {key} {among_keys} AND ({is_run} OR created_at >= %(month_start)s)
    """


def _statement(among_keys: str) -> str:
    """It is one statement, so that a call that is settled meanwhile is counted exactly once."""
    daily = (f"SUM(CASE WHEN is_today THEN {name} ELSE 0 END)" for name in Sums._fields)
    monthly = (f"SUM({name})" for name in Sums._fields)
    return f"""
        WITH untotalled AS (
            SELECT *, NOT forfeited
                      AND (SELECT status FROM tasks_app_run WHERE id = run_id) = 'running' AS in_flight
            FROM tasks_app_reservation WHERE NOT totalled AND id <> %(but)s
        ),
        parts(holder, is_today, {", ".join(Sums._fields)}) AS (
            SELECT holder, day >= %(today)s, spent_usd, 0, written_off_usd, unpriced_calls
            FROM tasks_app_total WHERE holder {among_keys} AND day >= %(first_day)s
            UNION ALL {" UNION ALL ".join(_reservations_of(holder, among_keys) for holder in Holder)}
        )
        SELECT holder, {", ".join([*daily, *monthly])} FROM parts GROUP BY holder
    """


_READ = sql.Dialects(
    postgresql=_statement("= ANY(ARRAY(SELECT json_array_elements_text(%(keys)s)))"),
    sqlite=_statement("IN (SELECT value FROM json_each(%(keys)s))"),
)
_HAS_TOTAL = "WHERE (SELECT 1 FROM tasks_app_total WHERE holder = value LIMIT 1) = 1"
_EVER_CHARGED = sql.Dialects(
    postgresql=f"SELECT value FROM json_array_elements_text(%(keys)s) {_HAS_TOTAL}",
    sqlite=f"SELECT value FROM json_each(%(keys)s) {_HAS_TOTAL}",
)
