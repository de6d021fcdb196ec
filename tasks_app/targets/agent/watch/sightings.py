"""What a schedule has seen at its URLs. A run's sightings count only once its task has succeeded."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Q

from tasks_app import lifecycle
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.lifecycle.work import Work
from tasks_app.models import Job, Kind, Run, RunStatus, Sighting
from tasks_app.targets.agent.watch.urls import key

# Entries that have left a feed are remembered too, because they may come back.
MAX_FORMER_ENTRIES = 2000


def known(work: Work) -> list[Sighting]:
    """Those that count, and those of the schedule's runs that are paused."""
    return list(Sighting.objects.filter(Q(task_id=None) if work.trial else _standing(work), job=work.job.pk))


def _standing(work: Work) -> Q:
    paused = Run.objects.filter(job=work.job.pk, status=RunStatus.PAUSED)
    return Q(task_id=None) | Q(task_id__in=paused.values("task_id"))


@transaction.atomic
def note(work: Work, sightings: Sequence[Sighting]) -> None:
    """They replace those of runs that failed."""
    lifecycle.lock_jobs([work.job.pk])
    running = Run.objects.filter(pk=work.run_id, status=RunStatus.RUNNING, lease=work.lease)
    # The list may have been edited since the run began.
    for watched in running.values_list("job__watch", flat=True):
        sources = set(map(key, watched or ()))
        Sighting.objects.filter(job=work.job.pk).exclude(_standing(work)).delete()
        Sighting.objects.bulk_create(each for each in sightings if each.source in sources)


def keep_sightings(ended: Sequence[lifecycle.Ended], **signal: Any) -> None:
    """Those of a failed run stay uncounted until the next run, because a retry may go on from its steps."""
    runs = [end.run for end in ended if end.verdict is Verdict.COMPLETED and end.run.kind == Kind.AGENT]
    if not runs:
        return
    noted = Sighting.objects.filter(
        job__among={run.job_id for run in runs}, task_id__among=[run.task_id for run in runs]
    )
    if not (kept := list(noted)):
        return
    counted = Sighting.objects.filter(
        task_id=None, job__among={each.job_id for each in kept}, source__in={each.source for each in kept}
    )
    before = {(each.job_id, each.source): each for each in counted}
    pairs = [(each, before.get((each.job_id, each.source))) for each in kept]
    replaced = [*kept, *(old for _, old in pairs if old)]
    Sighting.objects.filter(pk__among=[each.pk for each in replaced]).delete()
    Sighting.objects.bulk_create(_merged(new, old) for new, old in pairs)


def _merged(new: Sighting, old: Sighting | None) -> Sighting:
    # A run that was paused can end after one that began later.
    if old and old.pk > new.pk:
        new, old = old, new
    if old and old.entries and new.entries is not None:
        new.entries = list(dict.fromkeys(new.entries + old.entries))[: len(new.entries) + MAX_FORMER_ENTRIES]
    new.task_id = None
    return new


def forget_unwatched(jobs: Sequence[Job]) -> None:
    """After an edit of their lists. The jobs must be locked."""
    if jobs:
        watched = {(job.pk, key(url)) for job in jobs for url in job.watch or ()}
        rows = Sighting.objects.filter(job__among=[job.pk for job in jobs]).values_list("pk", "job", "source")
        stale = [id for id, job, source in rows if (job, source) not in watched]
        Sighting.objects.filter(pk__among=stale).delete()
