"""Money as tests spend it, and the check that the running totals agree with the ledger."""

from collections import Counter
from datetime import UTC, date
from decimal import Decimal

from horus.core import clock
from horus.core.ids import new_id
from tasks_app.models import Reservation, Total, Usage


def _holders(account):
    return {"owner_id": account.pk, "tenant_id": account.tenant_id}


def usage_of(account, cost="0.25", **fields):
    """Not yet stored."""
    usual = {"id": new_id(), "run_id": new_id(), "created_at": clock.now(), "owner_name": account.name}
    return Usage(**usual | _holders(account) | fields, cost_usd=cost and Decimal(cost))


def reserve_for(account, cost="0.5", **fields):
    """Unless a running run is named, it has been left behind."""
    usual = {"id": new_id(), "run_id": new_id(), "created_at": clock.now()}
    return Reservation.objects.create(**usual | _holders(account) | fields, cost_usd=Decimal(cost))


def assert_totals_match_the_ledger():
    expected = Counter()
    for row in (*Usage.objects.all(), *Reservation.objects.filter(totalled=True)):
        column = "spent_usd" if isinstance(row, Usage) else "written_off_usd"
        column, amount = ("unpriced_calls", 1) if row.cost_usd is None else (column, row.cost_usd)
        holders = [f"tenant {row.tenant_id}", f"account {row.owner_id}"]
        for holder in holders + ([f"schedule {row.schedule_id.hex}"] if row.schedule_id else []):
            expected[holder, row.created_at.astimezone(UTC).date(), column] += amount
        expected[f"run {row.run_id.hex}", date.max, column] += amount
    stored = {
        (total.holder, total.day, column): getattr(total, column)
        for total in Total.objects.all()
        for column in ("spent_usd", "written_off_usd", "unpriced_calls")
    }
    assert Counter(stored) == expected
