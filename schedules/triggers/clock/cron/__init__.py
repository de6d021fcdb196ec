"""The clock: which instants an expression names in a time zone.

Everything here is pure. The time is always an argument, and nothing touches Django or a database.
"""

from schedules.triggers.clock.cron.ambiguities import warnings_about
from schedules.triggers.clock.cron.clock import Clock
from schedules.triggers.clock.cron.descriptions import describe
from schedules.triggers.clock.cron.errors import CronError
from schedules.triggers.clock.cron.parser import normalise
from schedules.triggers.clock.cron.zones import zone

__all__ = ["Clock", "CronError", "describe", "normalise", "warnings_about", "zone"]
