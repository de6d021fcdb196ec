"""The schedules' part of an apply.

They are compared with the file before the transaction, so that only those that change are ever locked.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from horus.accounts import operations as accounts
from horus.accounts import rights
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import Refusal, ValidationError
from schedules import operations
from schedules.files import templates
from schedules.files.progress import Bar, chunks
from schedules.files.reading.document import Document, Entry
from schedules.files.report import LEFT_OUT, NOT_OURS, Report, schedule_title
from schedules.files.states import defaults_for, differences, state_of
from schedules.inbox import chains
from schedules.models import Schedule
from schedules.operations import trigger_edits
from schedules.operations.edits import EditBatch
from schedules.triggers.clock.cron import warnings_about
from tasks_app import lifecycle
from tasks_app.spending import unpriced

SUSPENDED = "Suspended, which no file lifts (see why with horus schedule show, then enable them)"
PAUSED = "Disabled, and left so because the file does not say enabled: true"
SWITCHED_OFF = "Were enabled, but the file says enabled: false"


class Leftover(NamedTuple):
    id: UUID
    owner: str
    name: str


T = TypeVar("T", Entry, Leftover)


class SchedulePlan:
    def __init__(self, document: Document, report: Report, bar: Bar, *, adopt: bool) -> None:
        self._document, self._report, self._bar, self._adopt = document, report, bar, adopt
        self._owners: dict[str, Account] = {}
        self._to_write: list[Entry] = []
        self._to_delete: list[Leftover] = []
        self._to_lock: list[UUID] = []

    def compare(self, *, prune: bool) -> None:
        for entry in self._document.schedules:
            with entry.blamed():
                self._find_owner(entry.owner)
            for warning in warnings_about(entry.fields.get("cron") or ""):
                self._report.remark(
                    f"Warning: {warning} It concerns", schedule_title(entry.name, entry.owner)
                )
        for owner, entries in self._batches(_leaders_first(self._document.schedules), "Comparing"):
            stored, rehearsal = _stored(owner, entries), EditBatch(owner)
            for entry in entries:
                if schedule := stored.get(entry.name):
                    # A refusal may concern an agent that the file has yet to make. Writing will tell.
                    with suppress(Refusal):
                        changed = self._edit(rehearsal, schedule, entry)
                        if not changed and schedule.templates == _templates(schedule, entry):
                            self._tell(schedule, entry, {})
                            continue
                    self._to_lock.append(schedule.id)
                self._to_write.append(entry)
        for leftover in self._leftovers():
            if prune:
                self._find_owner(leftover.owner)
                self._to_delete.append(leftover)
            else:
                self._report.remark(LEFT_OUT, schedule_title(leftover.name, leftover.owner))
        doomed = {(leftover.owner, leftover.name) for leftover in self._to_delete}
        for entry in self._document.schedules:
            if (entry.owner, leader := entry.fields.get("after")) in doomed:
                with entry.blamed():
                    raise ValidationError({"after": f"--prune would delete {leader}, which the file lacks."})

    def lock(self) -> None:
        """Accounts, then jobs, each in the order of their ids, as everything else locks them."""
        names = {entry.owner for entry in self._to_write} | {leftover.owner for leftover in self._to_delete}
        for owner in sorted((self._owners[name] for name in names), key=lambda owner: owner.pk):
            rights.lock(owner)
        followed = chains.with_followers([leftover.id for leftover in self._to_delete])
        for ids in chunks(sorted({*self._to_lock, *followed})):
            lifecycle.lock_jobs(ids)

    def write(self) -> None:
        # Deletions come first, to make room under an account's limit.
        deleted: dict[UUID, str] = {}
        for owner, leftovers in self._batches(self._to_delete, "Deleting"):
            deleted |= operations.delete_leaving_followers(owner, [leftover.id for leftover in leftovers])
            for leftover in leftovers:
                self._report.deleted(schedule_title(leftover.name, leftover.owner))
        for owner, entries in self._batches(self._to_write, "Writing"):
            stored, edits = _stored(owner, entries, locking=True), EditBatch(owner)
            for entry in entries:
                with entry.blamed():
                    self._write(edits, owner, stored.get(entry.name), entry)
            edits.save()
        # Only now, since the file may have given them other leaders.
        chains.detach_followers(deleted)

    def _write(self, edits: EditBatch, owner: Account, schedule: Schedule | None, entry: Entry) -> None:
        if schedule is None:
            rights.require_scheduling(owner)
            schedule = edits.create(self._given(entry))
            schedule.applied_from = self._document.label
            schedule.templates = _templates(schedule, entry)
            when = (
                f"{schedule.cron} in {schedule.timezone}" if schedule.cron else schedule.triggers_description
            )
            title = schedule_title(entry.name, entry.owner)
            self._report.created(title, when if schedule.enabled else f"{when}, disabled")
            self._report.generated(schedule)
            self._warn_of_prices(schedule, entry)
            return
        changed = self._edit(edits, schedule, entry)
        # Someone who has lost the right may still have their schedule switched off.
        if changed and changed != {"enabled": (True, False)}:
            rights.require_scheduling(owner)
        self._tell(schedule, entry, changed)
        schedule.templates = _templates(schedule, entry)

    def _edit(self, edits: EditBatch, schedule: Schedule, entry: Entry) -> dict[str, tuple[Any, Any]]:
        if schedule.entry_cron is not None:
            raise ValidationError({"name": "It is held by an entry, which its program registers."})
        fields = defaults_for(entry.fields, schedule.job.owner) | self._given(entry)
        if schedule.suspended_reason:
            fields.pop("enabled", None)
            fields.pop("paused_until", None)
        before = state_of(schedule) | {"applied_from": schedule.applied_from}
        edits.edit(schedule, fields)
        if self._adopt:
            schedule.applied_from = self._document.label
        return differences(before, state_of(schedule) | {"applied_from": schedule.applied_from})

    def _given(self, entry: Entry) -> dict[str, Any]:
        """A file stays good after the pause that it names is over."""
        fields = dict(entry.fields)
        if (until := fields.get("paused_until")) and until <= clock.now():
            del fields["paused_until"]
        return fields

    def _tell(self, schedule: Schedule, entry: Entry, changed: dict[str, tuple[Any, Any]]) -> None:
        title = schedule_title(entry.name, entry.owner)
        self._report.changed(title, changed, {*entry.secrets, *(schedule.templates or ())})
        self._report.generated(schedule)
        if schedule.suspended_reason:
            self._report.remark(SUSPENDED, title)
        elif schedule.paused_until:
            self._report.remark(f"Paused until {clock.iso(schedule.paused_until)}", title)
        elif not schedule.enabled and "enabled" not in entry.fields:
            self._report.remark(PAUSED, title)
        elif not schedule.enabled and "enabled" in changed:
            self._report.remark(SWITCHED_OFF, title)
        if schedule.applied_from != self._document.label:
            self._report.remark(NOT_OURS, title)
        if changed:
            self._warn_of_prices(schedule, entry)

    def _warn_of_prices(self, schedule: Schedule, entry: Entry) -> None:
        for warning in unpriced.warnings_about_job(schedule.job, self._owners[entry.owner]):
            self._report.remark(f"Warning: {warning} It concerns", schedule_title(entry.name, entry.owner))

    def _find_owner(self, name: str) -> None:
        if name not in self._owners:
            try:
                self._owners[name] = accounts.named(name)
            except Refusal as refusal:
                raise ValidationError({"owner": refusal.detail}) from None

    def _leftovers(self) -> list[Leftover]:
        if not self._document.label:
            return []
        wanted = {(entry.owner, entry.name) for entry in self._document.schedules}
        made = Schedule.objects.filter(applied_from=self._document.label).order_by("pk")
        rows = made.values_list("pk", "job__owner__name", "job__name")
        return [Leftover(id, owner, name) for id, owner, name in rows if (owner, name) not in wanted]

    def _batches(self, items: Iterable[T], stage: str) -> Iterator[tuple[Account, list[T]]]:
        for chunk in self._bar.chunks(sorted(items, key=lambda item: item.owner), stage):
            for name, batch in groupby(chunk, key=lambda item: item.owner):
                yield self._owners[name], list(batch)


def _leaders_first(entries: Sequence[Entry]) -> list[Entry]:
    """A schedule must be there before another can come after it."""
    named = {(entry.owner, entry.name): entry for entry in entries}
    ordered: dict[int, Entry] = {}
    for entry in entries:
        line: dict[int, Entry] = {}
        link: Entry | None = entry
        while link and id(link) not in ordered:
            if id(link) in line:
                with link.blamed():
                    raise trigger_edits.cycle_refusal(link.name)
            line[id(link)] = link
            link = named.get((link.owner, link.fields.get("after", "")))
        ordered |= reversed(line.items())
    return list(ordered.values())


def _templates(schedule: Schedule, entry: Entry) -> templates.Templates | None:
    return templates.noted(entry.written, state_of(schedule)) if entry.written else None


def _stored(owner: Account, entries: Sequence[Entry], *, locking: bool = False) -> dict[str, Schedule]:
    named = operations.own_schedules(owner).filter(job__name__in=[entry.name for entry in entries])
    if locking:
        # One may have been made since the comparison.
        lifecycle.lock_jobs(named.values_list("pk", flat=True))
    return {schedule.job.name: schedule for schedule in named}
