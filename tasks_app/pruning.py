"""Deletes old rows, and gives up on old questions. Any number of processes may do so at once."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from tasks_app import lifecycle
from tasks_app.models import ACTIVE, Conversation, Job, Reservation, Run, RunStatus, SentEvent, Task, Trigger
from tasks_app.spending import ledger
from tasks_app.spending.usage import start_of_month

BATCH = 500
QUESTION_LIFE = timedelta(days=7)


def expire_questions(now: datetime) -> None:
    asked_by = now - QUESTION_LIFE
    stale = Run.objects.filter(status=RunStatus.PAUSED, answer__isnull=True, paused_at__lt=asked_by)
    lifecycle.end_all(
        stale, lambda runs: lifecycle.cancel(runs, f"Nobody answered within {QUESTION_LIFE.days} days.")
    )


# Each pruner deletes a batch, and returns whether there may be more.


def prune_one_offs(now: datetime) -> bool:
    """One-offs and deliveries that ended long ago."""
    cutoff = now - timedelta(days=min(settings.HORUS_TASKS_KEPT_DAYS, 36_500))
    old = Task.objects.filter(
        Q(trigger=Trigger.API) | Q(trigger=Trigger.DELIVERY), created_at__lt=cutoff, updated_at__lt=cutoff
    ).exclude(status__in=Task.UNFINISHED)
    chosen = list(old.values_list("job", flat=True)[:BATCH])
    if chosen:
        with transaction.atomic():
            # One of them may have been tried again before it was locked.
            jobs = list(old.filter(job__in=lifecycle.lock_jobs(chosen)).values_list("job", flat=True))
            Conversation.objects.filter(source__in=jobs, job__isnull=False).update(source=None)
            lifecycle.delete_jobs(jobs)
    return len(chosen) == BATCH


def prune_chats(now: datetime) -> bool:
    """Also the conversations that were followed up, and have outlasted the one-offs that began them."""
    if settings.HORUS_CHATS_KEPT_DAYS is None:
        return False
    cutoff = now - timedelta(days=min(settings.HORUS_CHATS_KEPT_DAYS, 36_500))
    # A turn that never reached the model has left the conversation itself untouched.
    live = Task.objects.filter(Q(updated_at__gte=cutoff) | Q(status__in=Task.UNFINISHED), job=OuterRef("pk"))
    old = Job.objects.filter(~Exists(live), conversation__source=None, conversation__updated_at__lt=cutoff)
    chosen = list(old.values_list("pk", flat=True)[:BATCH])
    if chosen:
        with transaction.atomic():
            # One of them may have got a message before it was locked.
            chats = dict(old.filter(pk__in=lifecycle.lock_jobs(chosen)).values_list("pk", "conversation"))
            lifecycle.delete_jobs(chats)
            Conversation.objects.filter(pk__in=chats.values()).only("pk").delete()
    return len(chosen) == BATCH


def prune_attempts() -> bool:
    """The early runs of one-offs that are still being tried, which may go on for ever."""
    kept = settings.SCHEDULE_RUNS_KEPT
    persistent = Run.objects.filter(ACTIVE, attempt__gt=kept + 1, task__trigger=Trigger.API)
    early = persistent.filter(task__runs__attempt__lt=F("attempt") - kept)
    chosen = dict(early.values_list("task__runs", "job")[:BATCH])
    if chosen:
        with transaction.atomic():
            # A run that a later one has followed never changes again.
            lifecycle.lock_jobs(chosen.values())
            lifecycle.delete_runs(Run.objects.filter(pk__in=chosen))
    return len(chosen) == BATCH


def prune_reservations(now: datetime) -> bool:
    """Those of past months count towards no period, and a paused run, whose limit they do, lives a week."""
    old = Reservation.objects.filter(created_at__lt=start_of_month(now) - QUESTION_LIFE)
    chosen = list(old.values_list("pk", flat=True)[:BATCH])
    ledger.remove(old.filter(pk__among=chosen))
    return len(chosen) == BATCH


def prune_sent_events(now: datetime) -> bool:
    """A day late, because a run that a budget stopped may be stored after that budget has lifted."""
    return delete_batch(SentEvent.objects.filter(expires_at__lt=now - timedelta(days=1)))


def prune_sessions(now: datetime) -> bool:
    return delete_batch(Session.objects.filter(expire_date__lt=now))


def delete_batch(old: QuerySet[Any]) -> bool:
    """Delete some of the rows, unless they have stopped matching. Returns whether there may be more."""
    # Look before writing: on SQLite a write stops every other writer.
    if chosen := list(old.values_list("pk", flat=True)[:BATCH]):
        old.filter(pk__in=chosen).delete()
    return len(chosen) == BATCH
