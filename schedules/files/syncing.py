"""Makes the schedules that modules declare with `@horus.task`, by the rules of an apply."""

from django.conf import settings

from horus.core import clock
from horus.core.encryption import readable
from horus.core.errors import ValidationError
from horus.core.ids import new_id
from horus.sdk.manifest import DeclaredSchedule
from schedules.files.applying.apply import apply
from schedules.files.applying.schedules import PAUSED, SUSPENDED, SWITCHED_OFF
from schedules.files.errors import FileError
from schedules.files.progress import Bar
from schedules.files.reading.document import Document, Entry, OwnedScheduleInput
from schedules.files.report import LEFT_OUT, NOT_OURS, Report
from tasks_app.models import Kind
from tasks_app.targets.handler import catalog, published

_WITHOUT_A_FILE = {
    LEFT_OUT: "No longer declared, and kept without --prune",
    NOT_OURS: "Not made by a sync, so --prune will never remove them unless --adopt takes them over",
    SUSPENDED: "Suspended, which no sync lifts (see why with horus schedule show, then enable them)",
    PAUSED: "Disabled, and left so because the declaration does not say enabled=True",
    SWITCHED_OFF: "Were enabled, but the declaration says enabled=False",
}


def sync(bar: Bar, *, dry_run: bool = False, prune: bool = False, adopt: bool = False) -> Report:
    """Raises ImproperlyConfigured before anything is changed if a module does not load."""
    project, declared = _declared_here() if settings.HORUS_TASK_MODULES else _declared_by_workers(prune)
    document = Document(f"horus sync {project}".strip(), [], list(map(_entry, declared)))
    if settings.HORUS_TASK_MODULES and not dry_run:
        # First, so that a worker which lacks a new handler never takes it for a mistake.
        published.publish(new_id(clock.now()), catalog.manifest(), Kind.values)
    report = apply(document, bar, dry_run=dry_run, prune=prune, adopt=adopt)
    report.remarks = {_WITHOUT_A_FILE.get(text, text): titles for text, titles in report.remarks.items()}
    return report


def _declared_here() -> tuple[str, list[DeclaredSchedule]]:
    return settings.HORUS_TASK_SETTINGS, catalog.manifest()["schedules"]


def _declared_by_workers(prune: bool) -> tuple[str, list[DeclaredSchedule]]:
    """During a deploy the newest worker's word counts, and what any worker still declares is kept."""
    publications = [each for each in published.of_live_workers() if each.handlers]
    if not publications:
        raise FileError("HORUS_TASK_MODULES is not set here, and no worker that has any handlers is alive.")
    # Workers for agents may have only gates and tools, and be alive while the others fail to load.
    if prune and not any(Kind.TASK in each.kinds for each in publications):
        raise FileError(
            "No worker that runs handlers (the queue task) is alive, so what is still declared is not known. "
            "Start one, or leave out --prune."
        )
    if len(projects := sorted({each.project for each in publications})) > 1:
        raise FileError(
            f"The workers serve several projects ({', '.join(each or 'none' for each in projects)}). "
            "Sync each where its HORUS_TASK_MODULES and HORUS_TASK_SETTINGS are set."
        )
    declared: dict[str, DeclaredSchedule] = {}
    for publication in publications:
        schedules = readable(publication.schedules, "The workers' declarations")
        declared |= {schedule["handler"]: schedule for schedule in schedules}
    return projects[0], list(declared.values())


def _entry(declared: DeclaredSchedule) -> Entry:
    name, fields = declared["handler"], declared["fields"]
    entry = Entry(f"schedule {name} in {declared['module']}", declared["line"])
    with entry.blamed():
        if fault := declared["fault"]:
            raise ValidationError(fault)
        if "task" in fields:
            raise ValidationError({"task": "Leave it out: the schedule runs the function that it stands on."})
        entry.fields = dict(OwnedScheduleInput().run_validation({**fields, "name": name, "task": name}))
    return entry
