"""The clock: which instants an expression names in a time zone.

Everything here is pure. The time is always an argument, and nothing touches Django or a database.
"""

from schedules.cron.clock import Clock
from schedules.cron.doubts import warnings_about
from schedules.cron.errors import CronError
from schedules.cron.parser import normalise
from schedules.cron.words import describe
from schedules.cron.zones import zone

__all__ = ["Clock", "CronError", "describe", "normalise", "warnings_about", "zone"]
