"""The one source of time for leases and due times: the database, so that hosts may disagree."""

from datetime import UTC, datetime

from django.db import connection

from horus.core.db import sql


def now() -> datetime:
    if connection.vendor == "sqlite":
        # SQLite runs inside this process, so its clock is ours.
        return datetime.now(UTC)
    moment: datetime = sql.prepared_rows("SELECT clock_timestamp()")[0][0]
    return moment


def iso(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def iso_seconds(moment: datetime) -> str:
    return iso(moment.replace(microsecond=0))
