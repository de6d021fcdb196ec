"""Applies checked input to any number of schedules, and saves them with a fixed number of statements."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID

from django.conf import settings

from horus.accounts import rights
from horus.accounts.models import Account, AccountKind
from horus.core import clock
from horus.core.db import bulk
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.ids import new_id
from horus.core.redis import wake_beat
from schedules import audit
from schedules.inputs import PATHS, default_timezone
from schedules.models import PARTITIONS, Action, Schedule
from schedules.operations import resuming, trigger_edits
from schedules.triggers.clock import catch_up
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.policies import CatchUp, default_overlap
from schedules.triggers.clock.timing import NEVER, Timing, counted_from
from tasks_app import lifecycle
from tasks_app.models import AnswerLinks, Job, Origin, SkipReason
from tasks_app.targets.agent.target import usable_agent
from tasks_app.targets.agent.watch import sightings
from tasks_app.targets.delivery import destinations
from tasks_app.targets.inputs import apply_target

# The schedule's own columns that are stored as they are given.
_PLAIN_FIELDS = {name for name, path in PATHS.items() if path == name} | {"entry_cron"}
_PLAIN_FIELDS -= {"alert_to", *trigger_edits.FIELDS}
_SECOND = timedelta(seconds=1)


class EditBatch:
    """Use it inside a transaction, with the owner's account locked and the edited schedules' jobs too."""

    def __init__(self, actor: Account) -> None:
        self._actor = actor
        self._now = clock.now()
        self._find_agent = cache(usable_agent)
        self._chains = trigger_edits.Chains()
        self._created: list[Schedule] = []
        self._edited: list[Schedule] = []
        self._toggled: list[Schedule] = []
        self._retargeted: dict[UUID, str] = {}
        self._rewatched: list[Job] = []
        self._skips: list[lifecycle.Skip] = []
        self._changes: list[audit.Entry] = []

    def create(self, fields: Mapping[str, Any]) -> Schedule:
        job = Job(id=new_id(self._now), origin=Origin.SCHEDULE, owner=self._actor, created_at=self._now)
        timezone = fields.get("timezone") or default_timezone(self._actor)
        schedule = Schedule(
            job=job, owner_id=job.owner_id, timezone=timezone, partition=job.pk.int % PARTITIONS
        )
        self._apply(schedule, fields)
        self._check_timing(schedule)
        schedule.next_run_at = schedule.clock.next_after(self._now)
        self._created.append(self._armed(schedule))
        self._changes.append(audit.Entry(job.pk, job.name, job.owner_id, Action.CREATED))
        return schedule

    def edit(self, schedule: Schedule, fields: Mapping[str, Any]) -> None:
        job = schedule.job
        timing, kind, was_enabled = schedule.clock, job.kind, schedule.enabled
        before = audit.settings_of(schedule)
        idle_reason = SkipReason.SUSPENDED if schedule.suspended_reason else SkipReason.DISABLED
        self._apply(schedule, fields)
        if changed := [name for name, value in audit.settings_of(schedule).items() if value != before[name]]:
            switched = Action.RESUMED if schedule.enabled else Action.PAUSED
            action = switched if "enabled" in changed else Action.CHANGED
            self._changes.append(audit.Entry(job.pk, job.name, job.owner_id, action, changed))
        self._check_who_gets_answer_links(job, before)
        retimed = not {"cron", "timezone", "starts_at"}.isdisjoint(changed)
        resumed = schedule.enabled and not was_enabled
        if resumed:
            resuming.check(job)
        if retimed or resumed or job.kind != kind or {"ends_at", "meter"}.intersection(changed):
            self._check_timing(schedule)

        # Slots that passed while it was off are lost to that, unless its policy is to keep them.
        lost_while_off = not was_enabled and not job.keeps_slots
        if retimed or (resumed and lost_while_off):
            self._drop_backlog(schedule, timing, idle_reason if lost_while_off else SkipReason.RESCHEDULED)
            schedule.next_run_at = schedule.clock.next_after(self._now)
        else:
            if "ends_at" in changed:
                self._move_end(schedule, timing)
            if {"skip_dates", "holidays"}.intersection(changed):
                # Slots that are due stay so, unless they now fall on a day off.
                schedule.next_run_at = schedule.clock.next_after(
                    min(schedule.next_run_at - _SECOND, self._now)
                )
        # One that is switched off while its tenant is inactive must not come back with the tenant.
        stays_off = fields.get("enabled") is False and schedule.suspended_reason
        if resumed or (stays_off and schedule.suspended_reason == job.owner.tenant.inactive_reason):
            schedule.suspended_reason = None
        if schedule.enabled != was_enabled:
            self._toggled.append(schedule)
        if job.kind != kind:
            self._retargeted[job.pk] = job.kind
        if "watch" in changed:
            self._rewatched.append(job)
        schedule.version += 1
        self._edited.append(self._armed(schedule))

    def resume(self, schedule: Schedule) -> None:
        """End its pause or suspension. Its rights are left to be checked as its next run starts."""
        if not schedule.job.keeps_slots:
            # However late beat is, the slots from the pause's end on are left to the catch-up policy.
            off_until = min(schedule.paused_until or NEVER, self._now + _SECOND) - _SECOND
            reason = SkipReason.SUSPENDED if schedule.suspended_reason else SkipReason.DISABLED
            self._drop_backlog(schedule, schedule.clock, reason, off_until)
            # Beat suspends one whose timing is broken, and says so.
            with suppress(CronError):
                schedule.next_run_at = max(schedule.next_run_at, schedule.clock.next_after(off_until))
        schedule.enabled, schedule.paused_until, schedule.suspended_reason = True, None, None
        schedule.version += 1
        self._toggled.append(schedule)
        self._edited.append(self._armed(schedule))

    def save(self) -> None:
        self._check_count()
        bulk.insert(Job, bulk.rows_of(schedule.job for schedule in self._created))
        bulk.insert(Schedule, bulk.rows_of(self._created))
        bulk.update(Job, bulk.rows_of(schedule.job for schedule in self._edited))
        bulk.update(Schedule, bulk.rows_of(self._edited))
        lifecycle.record_skips(self._skips, self._now)
        lifecycle.retarget(self._retargeted)
        sightings.forget_unwatched(self._rewatched)
        lifecycle.hold([schedule.id for schedule in self._toggled if not schedule.enabled])
        lifecycle.release([schedule.id for schedule in self._toggled if schedule.enabled])
        audit.record(self._actor, self._changes, self._now)
        wake_beat()

    def _apply(self, schedule: Schedule, fields: Mapping[str, Any]) -> None:
        job = schedule.job
        trigger_edits.set_clock(schedule, fields)
        trigger_edits.set_enabled(schedule, fields, self._now)
        trigger_edits.set_webhook(schedule, fields)
        if schedule.overlap == default_overlap(schedule.catch_up_policy):
            schedule.overlap = default_overlap(fields.get("catch_up_policy", schedule.catch_up_policy))
        for name in _PLAIN_FIELDS:
            setattr(schedule, name, fields.get(name, getattr(schedule, name)))
        if schedule.starts_at and schedule.ends_at and schedule.ends_at < schedule.starts_at:
            raise ValidationError({"ends_at": "It must not be before starts_at."})
        schedule.counted_from = counted_from(schedule.cron, schedule.starts_at or job.created_at)
        if "alert_to" in fields:
            schedule.alert_to = destinations.checked(
                fields["alert_to"], schedule.alert_to, job.owner, "alert_to"
            )
        job.keeps_slots = schedule.catch_up_policy == CatchUp.ALL
        if job.keeps_slots and job.owner.kind == AccountKind.PERSON:
            raise ValidationError({"catch_up_policy": "A person's schedule may use coalesce or skip."})
        long_timeouts = self._actor.is_operator and not schedule.entry_cron
        of_job = {name: value for name, value in fields.items() if PATHS.get(name, "").startswith("job.")}
        apply_target(job, of_job, long_timeouts=long_timeouts, find_agent=self._find_agent)
        self._chains.set_leader(schedule, fields)

    def _armed(self, schedule: Schedule) -> Schedule:
        schedule.job.held = not schedule.enabled
        # One whose timing is broken can still be switched off or renamed.
        with suppress(CronError):
            schedule.offset_secs = schedule.clock.offset_secs(schedule.id, schedule.jitter_secs, self._now)
        # What its inputs were waiting for may have changed.
        schedule.pending_at = schedule.pending_at and self._now
        schedule.arm()
        schedule.updated_at = self._now
        return schedule

    def _check_who_gets_answer_links(self, job: Job, before: Mapping[str, Any]) -> None:
        """Whoever holds one can decide, which a schedule admin may not."""
        if job.answer_links != AnswerLinks.ALL or self._actor.is_operator or self._actor == job.owner:
            return
        if before["answer_links"] != AnswerLinks.ALL:
            raise PermissionDenied({"answer_links": "Only its owner or an operator may choose all."})
        if set(job.deliver_to or ()) - set(before["deliver_to"] or ()):
            why = "Every destination gets answer links, so only its owner or an operator may add one."
            raise PermissionDenied({"deliver_to": why})

    def _check_timing(self, schedule: Schedule) -> None:
        job, minutes = schedule.job, settings.SCHEDULE_MIN_INTERVAL_MINUTES
        bound = job.owner.kind == AccountKind.PERSON or (not job.owner.is_operator and bool(job.agent_id))
        try:
            schedule.clock.next_after(self._now)
        except CronError as error:
            raise ValidationError({"cron": str(error)}) from None
        if bound and (gap := schedule.clock.smallest_gap(self._now)) < timedelta(minutes=minutes):
            apart = f"{gap.total_seconds():g} seconds apart"
            raise ValidationError(
                {"cron": f"Some of its slots are {apart}; the minimum is {minutes:g} minutes."}
            )

    def _check_count(self) -> None:
        limit = rights.limit_of(self._actor)
        if self._created and limit is not None:
            existing = Job.objects.filter(owner=self._actor, origin=Origin.SCHEDULE).count()
            if existing + len(self._created) > limit:
                raise ValidationError(f"The account {self._actor.name} may have at most {limit} schedules.")

    def _move_end(self, schedule: Schedule, timing: Timing) -> None:
        """A new end keeps the slots that are due, unless it falls before one of them."""
        latest_due = timing.latest_by(self._now) if schedule.next_run_at <= self._now else None
        if (schedule.ends_at or NEVER) < (
            latest_due or schedule.next_run_at
        ) or schedule.next_run_at == NEVER:
            self._drop_backlog(schedule, timing, SkipReason.RESCHEDULED)
            schedule.next_run_at = schedule.clock.next_after(self._now)

    def _drop_backlog(
        self, schedule: Schedule, timing: Timing, reason: SkipReason, until: datetime | None = None
    ) -> None:
        try:
            drop = catch_up.drop_backlog(timing, schedule.next_run_at, until or self._now, reason).drop
        except CronError:
            # A timing that was unusable named no slots.
            return
        if drop:
            job = schedule.job
            self._skips.append(lifecycle.Skip(job.pk, job.owner_id, job.kind, **vars(drop)))
            schedule.needs_pruning = True
