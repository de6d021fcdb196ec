"""Schedules and deliveries name their channels, so a channel's new name is written into them."""

from uuid import UUID

from django.db.models import Q
from django.dispatch import Signal

from horus.core.db import bulk
from tasks_app.lifecycle.locks import locked
from tasks_app.models import Job, Origin

# Sent with `old`, `new` and `job_ids`: the jobs that name the channel, which are locked.
channel_renamed = Signal()


def follow_rename(old: str, new: str) -> None:
    """Call it in the transaction that renames the channel."""
    _rewrite(_jobs_naming(old), old, new)
    # A run that ended before its job was locked may have queued one more delivery under the old name.
    _rewrite(_jobs_naming(old), old, new)


def renamed(destinations: list[str] | None, old: str, new: str) -> list[str] | None:
    return destinations and list(dict.fromkeys(new if each == old else each for each in destinations))


def _jobs_naming(name: str) -> list[UUID]:
    # Compared here, because SQLite cannot search a JSON list.
    jobs = Job.objects.filter(Q(deliver_to__isnull=False) | Q(schedule__alert_to__isnull=False))
    lists = jobs.values_list("pk", "deliver_to", "schedule__alert_to")
    return [id for id, results, alerts in lists if name in (results or ()) or name in (alerts or ())]


def _rewrite(job_ids: list[UUID], old: str, new: str) -> None:
    jobs = Job.objects.filter(pk__among=job_ids)
    lists = locked(jobs).values_list("pk", "deliver_to")
    bulk.update(Job, [{"id": id, "deliver_to": renamed(to, old, new)} for id, to in lists if to])
    jobs.filter(origin=Origin.DELIVERY).update(description=f"To {new}")
    channel_renamed.send(None, job_ids=job_ids, old=old, new=new)
