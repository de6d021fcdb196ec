"""Warnings about an expression that is valid, but may not mean what its writer meant."""

from schedules.triggers.clock.cron.days import Days
from schedules.triggers.clock.cron.descriptions import weekdays_in_words
from schedules.triggers.clock.cron.dialects.quartz import with_names
from schedules.triggers.clock.cron.errors import CronError


def warnings_about(cron: str) -> list[str]:
    """A `?` hints at Quartz, whose weekdays are numbered one higher. Invalid text has no warnings."""
    fields = cron.upper().split()
    if len(fields) < 5 or "?" not in fields:
        return []
    written = fields[-1]
    ours, theirs = with_names(written, sunday=0), with_names(written, sunday=1)
    if not theirs:
        return []
    try:
        chosen, meant = (Days.read("*", "*", field) for field in (written, theirs))
    except CronError:
        return []
    if chosen == meant:
        return []
    return [
        f"The day of week '{written}' means {weekdays_in_words(chosen)} here, where 1 is Monday. "
        f"In Quartz and EventBridge, 1 is Sunday: write '{theirs}' if you meant that, "
        f"or '{ours}' to keep these days."
    ]
