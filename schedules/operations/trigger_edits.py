"""The part of an edit that concerns a schedule's clock, its pause, its webhook and its leader."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from uuid import UUID

from horus.core.encryption import is_readable
from horus.core.errors import ValidationError
from horus.core.outbound.signing import new_secret
from schedules.models import Schedule
from schedules.triggers.clock.cron import normalise
from schedules.triggers.webhook.signatures import check_secret
from tasks_app.models import Job, Origin

# The fields that are stored here, and not as they are given.
FIELDS = {"cron", "skip_dates", "enabled", "paused_until", "webhook", "webhook_secret", "after"}


def set_clock(schedule: Schedule, fields: Mapping[str, Any]) -> None:
    if "skip_dates" in fields:
        schedule.skip_dates = list(dict.fromkeys(fields["skip_dates"] or ())) or None
    if "cron" not in fields:
        return
    # A schedule without a clock is shown with an empty one, which may be sent back. A form's slip may too.
    if (given := fields["cron"]) == "" and schedule.cron:
        raise ValidationError({"cron": "This field may not be blank. To remove the clock, make it null."})
    if given is None and schedule.entry_cron:
        raise ValidationError({"cron": "An entry needs a clock."})
    if (cron := normalise(given) if given else "") != schedule.cron:
        schedule.cron = cron
        schedule.entry_cron = schedule.entry_cron and given


def set_enabled(schedule: Schedule, fields: Mapping[str, Any], now: datetime) -> None:
    if until := fields.get("paused_until"):
        if until <= now:
            raise ValidationError({"paused_until": "That time has passed."})
        schedule.enabled, schedule.paused_until = False, until
    elif "enabled" in fields or ("paused_until" in fields and schedule.paused_until):
        schedule.enabled, schedule.paused_until = fields.get("enabled", True), None


def set_webhook(schedule: Schedule, fields: Mapping[str, Any]) -> None:
    schedule.webhook, given = fields.get("webhook", schedule.webhook), fields.get("webhook_secret")
    if not schedule.webhook:
        if given:
            raise ValidationError({"webhook_secret": "It goes with webhook."})
        schedule.webhook_secret = None
    elif not (secret := given or schedule.webhook_secret):
        schedule.webhook_secret = schedule.new_webhook_secret = new_secret()
    elif is_readable(secret):
        check_secret(schedule.webhook, secret)
        schedule.webhook_secret = secret


class Chains:
    """Sets `after`. It remembers the schedules of its batch, which the database has yet to hear of."""

    def __init__(self) -> None:
        self._named: dict[tuple[int, str], Job] = {}
        self._leaders: dict[UUID, UUID | None] = {}

    def set_leader(self, schedule: Schedule, fields: Mapping[str, Any]) -> None:
        job = schedule.job
        self._named[job.owner_id, job.name] = job
        if "after" in fields:
            schedule.after = self._find(job, fields["after"]) if fields["after"] else None
            self._refuse_cycle(schedule)
        self._leaders[job.pk] = schedule.after_id

    def _find(self, follower: Job, name: str) -> Job:
        stored = Job.objects.filter(owner=follower.owner_id, origin=Origin.SCHEDULE, name=name)
        if leader := self._named.get((follower.owner_id, name)) or stored.first():
            return leader
        raise ValidationError({"after": f"The account {follower.owner.name} has no schedule named {name}."})

    def _refuse_cycle(self, schedule: Schedule) -> None:
        # A leader may be missing while the transaction that has deleted it is under way.
        ancestor, stored = schedule.after_id, Schedule.objects.values_list("after", flat=True)
        while ancestor and ancestor != schedule.id:
            if ancestor not in self._leaders:
                self._leaders[ancestor] = stored.filter(pk=ancestor).first()
            ancestor = self._leaders[ancestor]
        if ancestor:
            raise cycle_refusal(schedule.job.name)


def cycle_refusal(name: str) -> ValidationError:
    return ValidationError({"after": f"That would be a cycle, in which {name} comes after itself."})
