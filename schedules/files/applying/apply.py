"""Brings the database into line with a file, whole or not at all."""

from django.db import transaction

from horus.core.change_source import ChangeSource, changes_from
from schedules.files.applying.agents import AgentPlan
from schedules.files.applying.schedules import SchedulePlan
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.files.reading.document import Document
from schedules.files.report import Report


def apply(document: Document, bar: Bar, *, dry_run: bool, prune: bool, adopt: bool) -> Report:
    """A dry run does the same work and rolls it back, so it meets the same refusals."""
    if (prune or adopt) and not document.label:
        raise FileError("It has no path to be known by. Give it a name, as in name: production")
    report = Report(dry_run)
    agents = AgentPlan(document, report, adopt=adopt)
    schedules = SchedulePlan(document, report, bar, adopt=adopt)
    schedules.compare(prune=prune)
    with changes_from(ChangeSource.FILE), transaction.atomic():
        schedules.lock()
        agents.write()
        schedules.write()
        agents.leave_out(prune=prune)
        if dry_run:
            transaction.set_rollback(True)
    return report
