"""What an import yields: schedules, and an account of whatever was not carried over exactly."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from horus.core.errors import Refusal, explain
from schedules.files.reading.values import escaped
from schedules.files.writing import as_yaml
from schedules.inputs import ScheduleInput
from schedules.triggers.clock.cron import CronError


class Unusable(Exception):
    """The file as a whole cannot be imported. The message is written for the user."""


class LeftOut(Exception):
    """One job cannot be carried over. The message says why."""


class Report:
    def __init__(self) -> None:
        self.schedules: dict[str, dict[str, Any]] = {}
        self.left_out = 0
        self._refusals: list[str] = []
        self._differing: dict[str, list[str]] = {}
        self._remarks: dict[str, None] = {}

    @contextmanager
    def job(self, label: str) -> Iterator[list[str]]:
        """Gives a list for the ways in which the job will differ. A job that fails stops no other."""
        differences: list[str] = []
        try:
            yield differences
        except (LeftOut, CronError, Refusal) as error:
            self.left_out += 1
            why = explain(error) if isinstance(error, Refusal) else error
            self._refusals.append(f"Left out: {label}: {why}")
        else:
            for difference in differences:
                self._differing.setdefault(difference, []).append(label)

    def add(self, name: str, fields: Mapping[str, Any]) -> None:
        """Disabled, so that two schedulers never both fire. One attempt, because neither source retries."""
        unique, number = name, 1
        while unique in self.schedules:
            number += 1
            unique = f"{name}-{number}"
        schedule = {"name": unique, **fields, "max_attempts": 1, "enabled": False}
        ScheduleInput.check(schedule)
        self.schedules[unique] = schedule

    def remark(self, text: str) -> None:
        """Something that holds for many jobs. It is said once."""
        self._remarks[f"Note: {text}"] = None

    @property
    def notes(self) -> list[str]:
        checks = (f"Check: {', '.join(jobs)}: {difference}" for difference, jobs in self._differing.items())
        return [*self._refusals, *checks, *self._remarks]

    def as_yaml(self) -> str:
        return as_yaml({"schedules": _literal(list(self.schedules.values()))})


def _literal(value: Any) -> Any:
    """Keep `horus apply` from filling in what belongs to a shell or a task."""
    if isinstance(value, str):
        return escaped(value)
    if isinstance(value, dict):
        return {escaped(key): _literal(item) for key, item in value.items()}
    return [_literal(item) for item in value] if isinstance(value, list) else value
