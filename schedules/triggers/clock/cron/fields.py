"""The six fields of an expression, and the lists, ranges and steps that all of them accept."""

import re
from dataclasses import dataclass

from schedules.triggers.clock.cron.errors import CronError, quoted

_ITEM = re.compile(r"(?:\*|(?P<first>[0-9]+|[A-Z]+)(?:-(?P<last>[0-9]+|[A-Z]+))?)(?:/(?P<step>[0-9]+))?")
_RANDOM = re.compile(r"[HR](?![A-Z])|.*~")


@dataclass(frozen=True)
class Field:
    name: str
    low: int
    size: int
    hint: str
    labels: tuple[str, ...] = ()
    # One more than the field holds, where that is a second number for its first value.
    alias_of_low: int | None = None

    @property
    def high(self) -> int:
        return self.low + self.size - 1

    def label(self, value: int) -> str:
        return self.labels[value - self.low] if self.labels else str(value)

    def read(self, text: str) -> tuple[int, ...]:
        """The sorted values that a comma-separated list names."""
        return tuple(sorted({value for item in text.split(",") for value in self.read_item(item)}))

    def read_item(self, item: str) -> list[int]:
        if not item:
            raise CronError(f"The {self.name} field has an empty list item. Remove the extra comma.")
        if _RANDOM.match(item):
            raise CronError(
                f"Hashed and random values such as {quoted(item)} are not supported. "
                f"Choose the {self.name} yourself: {self.hint}."
            )
        match = _ITEM.fullmatch(item)
        if not match:
            raise self._invalid(item)
        first = self._number(match["first"]) if match["first"] else self.low
        if match["last"]:
            last = self._number(match["last"])
        elif match["first"] and not match["step"]:
            last = first
        else:
            last = self.high
        span = last - first if last >= first else (last - first) % self.size
        return [self._wrap(value) for value in range(first, first + span + 1, self._step(match["step"]))]

    def value(self, text: str) -> int:
        """The single value that a number or a name stands for."""
        return self._wrap(self._number(text))

    def _wrap(self, number: int) -> int:
        return (number - self.low) % self.size + self.low

    def _number(self, text: str) -> int:
        if text.isdigit() and (self.low <= int(text) <= self.high or int(text) == self.alias_of_low):
            return int(text)
        for value, label in enumerate(self.labels, self.low):
            if text in (label[:3].upper(), label.upper()):
                return value
        raise self._invalid(text)

    def _step(self, text: str | None) -> int:
        step = int(text or 1)
        if not 1 <= step <= self.size:
            raise CronError(
                f"A step of {quoted(str(step))} does not fit the {self.name} field, because a step counts "
                f"within its own field only. Use a step from 1 to {self.size}, or list the values."
            )
        return step

    def _invalid(self, text: str) -> CronError:
        return CronError(f"{quoted(text)} is not valid in the {self.name} field. Use {self.hint}.")


SECOND = Field("second", 0, 60, "0 to 59")
MINUTE = Field("minute", 0, 60, "0 to 59")
HOUR = Field("hour", 0, 24, "0 to 23")
DAY = Field("day-of-month", 1, 31, "1 to 31, or L for the last day")
# Spelt out, because the calendar module's names follow the locale.
MONTH = Field(
    "month",
    1,
    12,
    "1 to 12 or JAN to DEC",
    labels=(
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
)
WEEKDAY = Field(
    "day-of-week",
    0,
    7,
    "0 to 7 or SUN to SAT, MON#2 for the second Monday, or FRIL for the last Friday",
    labels=("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"),
    alias_of_low=7,
)
