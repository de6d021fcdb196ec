"""What Horus itself tells a model."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.conf import settings

from horus.core import zones
from horus.core.text import as_text, cut
from tasks_app.lifecycle.work import Work
from tasks_app.models import Agent, Report, Trigger
from tasks_app.targets.agent.web.marking import as_data

MAX_GATE_CHARACTERS = 100_000


def instructions(agent: Agent, work: Work, now: datetime) -> str:
    """They stay the same from step to step, so that a provider can cache them."""
    zone = _zone(work)
    lines = [f"It is {_spelt(now, zone)}. The time zone is {zone.key}."]
    if work.slot:
        lines.append(f"This run is for the slot {_spelt(work.slot, zone)}.")
    if work.trigger != Trigger.CHAT:
        lines.append("You are running unattended. Do the task now, and do not schedule it.")
    if work.job.output_schema is not None:
        lines.append("Give your result by calling final_result.")
    return f"{agent.instructions}\n\n{' '.join(lines)}".strip()


def prompt(work: Work, reports: Sequence[Report], gate_data: Any, watched: Sequence[str]) -> str:
    """What may hold outsiders' text goes here, and not into the instructions."""
    parts = [work.job.prompt]
    if work.input_json:
        parts += ["The input of this run:", as_data(as_text(work.input))]
    if reports:
        parts.append("Your last reports, oldest first:")
        parts += [f"[{_spelt(report.created_at, _zone(work))}]\n{report.text}" for report in reports]
    if gate_data is not None and gate_data is not True:
        parts += ["Data gathered for this run:", cut(as_text(gate_data), MAX_GATE_CHARACTERS)]
    return "\n\n".join([*parts, *watched])


def _zone(work: Work) -> ZoneInfo:
    return zones.zone(work.timezone or work.job.owner.timezone or settings.HORUS_TZ or "UTC")


def _spelt(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    return f"{local:%A} {local.isoformat(timespec='seconds')}"
