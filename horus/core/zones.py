"""Time zones from the tzdata package, so that every host agrees whatever its system files say."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

_OFFSET = re.compile(r"[A-Za-z]{0,5} ?[+-][0-9]")


class _PackagedZone(ZoneInfo):
    def __reduce__(self) -> tuple[Callable[[str], ZoneInfo], tuple[str]]:
        # A zone read from a file refuses to be copied or pickled, and so would every datetime in it.
        return zone, (self.key,)


@cache
def zone(name: str) -> ZoneInfo:
    """The zone with exactly this IANA name."""
    if name not in names():
        raise ValueError(f"{name[:60]!r} is not a known time zone. {_advice(name)}")
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as data:
        return _PackagedZone.from_file(data, key=name)


@cache
def names() -> frozenset[str]:
    # "Factory" is the database's placeholder for a zone that was never set.
    return frozenset(files("tzdata").joinpath("zones").read_text("ascii").split()) - {"Factory"}


def _advice(name: str) -> str:
    general = "Use an IANA name such as 'Europe/Rome', 'America/New_York' or 'UTC'."
    wanted = name[:60].strip().lower().replace(" ", "_")
    spellings = {known.rpartition("/")[2].lower(): known for known in sorted(names(), reverse=True)}
    spellings |= {known.lower(): known for known in names()}
    if wanted in spellings:
        return f"Write '{spellings[wanted]}'."
    if _OFFSET.match(name):
        return f"An offset does not say when the clocks change. {general}"
    # Abbreviations are a letter apart from unrelated ones, so a near match would mislead.
    if len(wanted) > 4 and (close := get_close_matches(wanted, spellings, n=1, cutoff=0.85)):
        return f"Did you mean '{spellings[close[0]]}'?"
    return general
