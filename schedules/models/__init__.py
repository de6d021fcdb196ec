from schedules.models.backfills import Backfill
from schedules.models.changes import Action, Change
from schedules.models.clock_gaps import ClockGap, ClockMark
from schedules.models.inbox import InboxItem, Receipt
from schedules.models.schedules import PARTITIONS, AfterOn, Schedule, Trouble, wake_time

__all__ = [
    "PARTITIONS",
    "Action",
    "AfterOn",
    "Backfill",
    "Change",
    "ClockGap",
    "ClockMark",
    "InboxItem",
    "Receipt",
    "Schedule",
    "Trouble",
    "wake_time",
]
