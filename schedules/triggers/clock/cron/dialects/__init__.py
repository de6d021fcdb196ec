"""Other schedulers' expressions. Horus runs none of them, but says what they are and what to write."""

from schedules.triggers.clock.cron.dialects import durations, quartz, rrule, systemd
from schedules.triggers.clock.cron.dialects.translation import Translation

_READERS = (quartz.read_eventbridge, quartz.read_quartz, durations.read, rrule.read, systemd.read)


def recognise(text: str) -> Translation | None:
    """Takes text whose white space is tidy. The caller checks that Horus accepts the translation."""
    return next(filter(None, (read(text) for read in _READERS)), None)
