"""What an apply changed, as a diff for a person to read."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from horus.accounts.operations import ADMIN
from horus.core import clock
from horus.core.cli.terminal import brief
from horus.core.text import MASK
from schedules.files.secrets import replaced
from schedules.models import Schedule

LEFT_OUT = "Made by this file, no longer in it, and kept without --prune"
NOT_OURS = "Not made by this file, so --prune will never remove them unless --adopt takes them over"

_WIDTH = 200
_NAMED_IN_A_NOTE = 5


@dataclass
class Report:
    is_dry_run: bool = False
    lines: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    # For each remark, what it is about.
    remarks: dict[str, list[str]] = field(default_factory=dict)

    def created(self, title: str, gist: str) -> None:
        self.counts["created"] += 1
        self.lines.append(f"+ {title}: {gist}")

    def changed(self, title: str, fields: Mapping[str, tuple[Any, Any]], hidden: Collection[str]) -> None:
        """The values of `hidden` fields came from variables, and are not shown."""
        self.counts["changed" if fields else "unchanged"] += 1
        if fields:
            self.lines.append(f"~ {title}")
        for name, values in fields.items():
            before, after = _from_first_difference(*(_shown(name, value) for value in values))
            change = "changed (not shown)" if name in hidden or before == after else f"{before} -> {after}"
            self.lines.append(f"    {name}: {change}")

    def generated(self, schedule: Schedule) -> None:
        """Follows the lines about the schedule."""
        if schedule.new_webhook_secret and not self.is_dry_run:
            self.lines.append(f"    webhook_url: {schedule.webhook_url}")
            self.lines.append(f"    webhook_secret, shown only now: {schedule.new_webhook_secret}")

    def deleted(self, title: str) -> None:
        self.counts["deleted"] += 1
        self.lines.append(f"- {title}")

    def remark(self, text: str, title: str) -> None:
        self.remarks.setdefault(text, []).append(title)

    def summary(self) -> str:
        return ", ".join(
            f"{self.counts[how]:,} {how}" for how in ("created", "changed", "deleted", "unchanged")
        )

    def notes(self) -> list[str]:
        return [f"{text}: {_some(titles)}." for text, titles in self.remarks.items()]


def schedule_title(name: str, owner: str) -> str:
    return f"schedule {name}" if owner == ADMIN else f"schedule {name} of {owner}"


def as_json(value: Any) -> Any:
    if isinstance(value, datetime):
        return clock.iso(value)
    return float(value) if isinstance(value, Decimal) else value


def _shown(name: str, value: Any) -> str:
    return json.dumps(
        replaced(as_json(value), (name,), lambda path: MASK), ensure_ascii=False, sort_keys=True
    )


def _from_first_difference(before: str, after: str) -> tuple[str, str]:
    """Two long prompts would look alike if both were cut at the start."""
    alike = next(
        (index for index, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1), 0
    )
    if alike > _WIDTH // 2:
        before, after = (f"…{text[alike - 20 :]}" for text in (before, after))
    return brief(before, _WIDTH), brief(after, _WIDTH)


def _some(titles: list[str]) -> str:
    more = len(titles) - _NAMED_IN_A_NOTE
    return ", ".join(titles[:_NAMED_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
