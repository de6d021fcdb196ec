"""Ids that sort by age (UUID version 7), so that the primary key serves "newest first"."""

from datetime import UTC, datetime
from itertools import count
from random import getrandbits
from uuid import UUID

_sequence = count()


def new_id(now: datetime | None = None) -> UUID:
    """Pass the database's time where the order matters across hosts. Ties keep the order of the calls."""
    microseconds = round((now or datetime.now(UTC)).timestamp() * 1e6)
    milliseconds, fraction = divmod(microseconds, 1000)
    high = milliseconds << 16 | 0x7000 | fraction * 4
    low = 0b10 << 62 | next(_sequence) % 2**30 << 32 | getrandbits(32)
    return UUID(int=high << 64 | low)
