"""Time zones as expressions and schedules name them."""

import re
from zoneinfo import ZoneInfo

from horus.core import zones
from schedules.triggers.clock.cron.errors import CronError

_ZONE_LIKE = re.compile(
    r"(?i:(Africa|America|Asia|Australia|Europe|Pacific)/\w+|(UTC|GMT)[+-][0-9:]+)"
    r"|[+-][0-9]{2}:?[0-9]{2}|[A-Z]{1,2}[SD]T"
)


def zone(name: str) -> ZoneInfo:
    try:
        return zones.zone(name)
    except ValueError as error:
        raise CronError(str(error)) from None


def looks_like_a_zone(word: str) -> bool:
    """Also true of what people write for one, such as `PST`, `+02:00` or a misspelt city."""
    return bool(_ZONE_LIKE.fullmatch(word)) or word.lower() in map(str.lower, zones.names())
