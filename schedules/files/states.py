"""A schedule as the fields that would make it again, and what those are when a file leaves them out."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from horus.accounts.models import Account
from schedules import audit
from schedules.inputs import default_timezone
from schedules.models import Schedule
from schedules.triggers.clock.policies import CatchUp, default_overlap
from tasks_app.models import Job, Kind
from tasks_app.targets.inputs import AGENT_FIELDS, DEFAULT_LIMITS, FIELDS_OF, FOREIGN_FIELDS

# A pause by hand outlasts an apply, and so does a secret that was generated.
LEFT_ALONE = ("enabled", "paused_until", "webhook_secret")


def state_of(schedule: Schedule) -> dict[str, Any]:
    job = schedule.job
    state = audit.settings_of(schedule) | dict.fromkeys(AGENT_FIELDS, job.agent and job.agent.name)
    state["after"] = schedule.after and schedule.after.name
    return {name: value for name, value in state.items() if name not in FOREIGN_FIELDS[job.kind]}


def defaults_for(fields: Mapping[str, Any], owner: Account | None = None) -> dict[str, Any]:
    """What a new schedule with these fields gets for the others, but for those that a file leaves alone."""
    kind = next((kind for kind, names in FIELDS_OF.items() if fields.get(names[0]) is not None), Kind.TASK)
    return _blank(kind) | {
        "timezone": fields.get("timezone") or default_timezone(owner),
        "overlap": default_overlap(fields.get("catch_up_policy", CatchUp.COALESCE)),
        **DEFAULT_LIMITS[kind],
    }


@cache
def _blank(kind: Kind) -> dict[str, Any]:
    blank = state_of(Schedule(job=Job(kind=kind)))
    return {name: value for name, value in blank.items() if name not in LEFT_ALONE} | {
        FIELDS_OF[kind][0]: None
    }


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {name: (before.get(name), after.get(name)) for name in {**before, **after}}
    return {name: pair for name, pair in pairs.items() if not _same(*pair)}


def _same(one: Any, other: Any) -> bool:
    """Equal as JSON, where true is not 1."""
    if one != other:
        return False
    if isinstance(one, dict):
        return all(_same(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool)
