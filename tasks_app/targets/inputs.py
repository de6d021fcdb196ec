"""Validates what a job is to do, and its limits. Schedules, entries and one-offs all come through here."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from horus.accounts.models import AccountKind
from horus.core.cli.options import LIMITS, RESULTS, TARGET, optional
from horus.core.errors import ValidationError
from horus.core.inputs import Input, Name, Number, Whole, option
from tasks_app.metadata import Metadata
from tasks_app.models import AnswerLinks, Job, Kind
from tasks_app.targets.agent.target import usable_agent
from tasks_app.targets.base import AgentFinder, CostLimit
from tasks_app.targets.delivery.destinations import Destinations, checked
from tasks_app.targets.handler import catalog
from tasks_app.targets.handler.target import check_handler
from tasks_app.targets.registry import TARGETS

MAX_PERSON_ATTEMPTS = 3
DAY_SECONDS = 86_400

# A kind's first field chooses it, so the fields that kinds share come last.
FIELDS_OF = {
    kind: (*sorted(target.input().fields, key=CostLimit().fields.__contains__), *target.schedule_fields)
    for kind, target in TARGETS.items()
}
FOREIGN_FIELDS = {kind: set().union(*FIELDS_OF.values()) - set(own) for kind, own in FIELDS_OF.items()}
DEFAULT_LIMITS: Mapping[str, Mapping[str, int]] = {
    kind: {"timeout_secs": target.timeout_secs, "max_attempts": target.max_attempts}
    for kind, target in TARGETS.items()
}
# The job's column for each name that a field may have.
COLUMNS = {column.name: column.name for column in Job._meta.fields} | {"task": "handler", "meter": "agent"}
# Those that name an agent. They share a column, since a job has one agent at most.
AGENT_FIELDS = [name for name, column in COLUMNS.items() if column == "agent"]


def _read_attempts(text: str) -> int | None:
    try:
        return None if text.lower() == "unlimited" else int(text)
    except ValueError:
        raise ValueError("Give a number, or unlimited.") from None


class TargetInput(*(target.input for target in TARGETS.values()), Input):  # type: ignore[misc]
    kind = serializers.ChoiceField(list(FIELDS_OF), required=False, help_text="Follows from the target.")
    gate = Name(
        allow_null=True,
        validators=[catalog.preload],
        **option(
            TARGET, "A handler run first. A false result ends the task.", value="HANDLER", read=optional
        ),
    )
    deliver_to = Destinations(**option(RESULTS, 'Where results go: "email", URLs and names of channels.'))
    answer_links = serializers.ChoiceField(
        AnswerLinks.values,
        **option(RESULTS, "Who gets a link that answers a question without a sign-in.", value="WHO"),
    )
    metadata = Metadata(
        allow_null=True, **option(RESULTS, "Up to 20 pairs of your own text, which events carry.")
    )
    timeout_secs = Whole(
        allow_null=True, **option(LIMITS, "Of one run. It is brought to the nearest bound.", read=int)
    )
    max_attempts = Whole(
        allow_null=True,
        min_value=1,
        max_value=1_000_000,
        **option(LIMITS, "Null is unlimited.", read=_read_attempts, hint="Here, write 'unlimited'."),
    )
    retry_delay_secs = Whole(min_value=0, max_value=7 * DAY_SECONDS, **option(LIMITS, "Between attempts."))
    retry_backoff = Number(
        min_value=1,
        max_value=100,
        **option(LIMITS, "Multiplies the delay after each attempt, up to an hour.", value="N", read=float),
    )


def apply_target(
    job: Job, fields: Mapping[str, Any], *, long_timeouts: bool, find_agent: AgentFinder = usable_agent
) -> None:
    """Put checked input on a new or stored job. The owner's rights are asked only about what changes."""
    kind = _kind(job, fields)
    if kind != job.kind:
        fields = {**_chosen_limits(job), **fields}
        _reset(job, kind)
    values = {name: value for name, value in fields.items() if name not in FOREIGN_FIELDS[kind]}
    values |= TARGETS[kind].check(job, fields, find_agent) | _checked_limits(job, fields, long_timeouts)
    if (gate := fields.get("gate")) and gate != job.gate:
        check_handler(gate, job.owner, "gate")
    if "deliver_to" in fields:
        values["deliver_to"] = checked(fields["deliver_to"], job.deliver_to, job.owner, "deliver_to")
    for name in values.keys() & COLUMNS.keys():
        setattr(job, COLUMNS[name], values[name])


def _kind(job: Job, fields: Mapping[str, Any]) -> Kind:
    chosen = [kind for kind, names in FIELDS_OF.items() if fields.get(names[0]) is not None]
    if len(chosen) > 1 or not (chosen or job.kind):
        raise ValidationError("Give exactly one target: agent (with prompt), handler_url or task.")
    kind = Kind(chosen[0] if chosen else job.kind)
    if fields.get("kind", kind) != kind:
        raise ValidationError({"kind": f"The target is of kind {kind}."})
    for name in (name for name in fields if name in FOREIGN_FIELDS[kind] and fields[name] is not None):
        choosers = " or ".join(names[0] for names in FIELDS_OF.values() if name in names)
        raise ValidationError({name: f"It goes with {choosers}, and the target is of kind {kind}."})
    if (chooser := FIELDS_OF[kind][0]) in fields and fields[chooser] is None:
        raise ValidationError({chooser: "Give another target in its place."})
    return kind


def _chosen_limits(job: Job) -> dict[str, Any]:
    """What differs from the defaults of the job's kind, and so is to outlast a change of kind."""
    defaults = DEFAULT_LIMITS.get(job.kind, {})
    return {name: getattr(job, name) for name, default in defaults.items() if getattr(job, name) != default}


def _reset(job: Job, kind: Kind) -> None:
    for name in FOREIGN_FIELDS[kind].intersection(FIELDS_OF.get(job.kind, ())):
        setattr(job, COLUMNS[name], Job._meta.get_field(COLUMNS[name]).get_default())  # type: ignore[union-attr]
    job.kind, job.is_metered, job.gate = kind, False, None
    job.timeout_secs = DEFAULT_LIMITS[job.kind]["timeout_secs"]
    job.max_attempts = DEFAULT_LIMITS[job.kind]["max_attempts"]


def _checked_limits(job: Job, fields: Mapping[str, Any], long_timeouts: bool) -> dict[str, Any]:
    attempts = fields.get("max_attempts", job.max_attempts) or 0
    if job.owner.kind == AccountKind.PERSON and not 1 <= attempts <= MAX_PERSON_ATTEMPTS:
        raise ValidationError({"max_attempts": f"A person gets at most {MAX_PERSON_ATTEMPTS} attempts."})
    timeout = fields.get("timeout_secs", job.timeout_secs)
    if timeout is None:
        timeout = DEFAULT_LIMITS[job.kind]["timeout_secs"]
    elif timeout != job.timeout_secs:
        longest = DAY_SECONDS if long_timeouts else TARGETS[job.kind].longest_timeout_secs
        timeout = min(max(timeout, 1), longest)
    return {"timeout_secs": timeout}
