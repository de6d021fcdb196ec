"""Removes what an erasure names, in an order that leaves nothing behind which could write more.

No progress is stored: each step looks for rows that are left. An account's row goes last, in a transaction
that has locked it and found nothing else.
"""

from collections.abc import Collection, Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from horus.accounts import owners
from horus.accounts.models import Account, Erasure, Tenant
from horus.core import clock
from schedules.erasure import mentions, transfer
from schedules.models import Change
from tasks_app import lifecycle
from tasks_app.lifecycle.erasing import delete_history
from tasks_app.models import Conversation, Job, Origin, Run, RunStatus
from tasks_app.spending import unnaming

ACCOUNTS = 200
ROWS = 250


def batches(erasure: Erasure) -> Iterator[None]:
    """Yields after each batch, outside any transaction, until the erasure has finished."""
    stop_running(erasure)
    while not _finish(erasure):
        accounts = list(erasure.accounts.select_related("tenant").order_by("pk")[:ACCOUNTS])
        ids = [account.pk for account in accounts]
        # A follow-up goes before the schedule that began its conversation, whose deletion would not lock it.
        yield from _delete_jobs(Job.objects.filter(owner__in=ids, origin=Origin.CONVERSATION))
        yield from transfer.hand_over(erasure)
        yield from _delete_jobs(Job.objects.filter(owner__in=ids).exclude(origin=Origin.CONVERSATION))
        yield from _delete(Conversation.objects.filter(owner__in=ids))
        yield from _delete(Change.objects.filter(owner_id__in=ids))
        yield from mentions.remove_accounts(accounts)
        yield from unnaming.unname_stored(ids)
        for account in accounts:
            owners.release(account)
        _delete_accounts(ids)
        yield


def stop_running(erasure: Erasure) -> None:
    """Other work needs no stopping: beat claims none of their slots, and workers refuse their queued runs."""
    running = Run.objects.filter(status=RunStatus.RUNNING, owner__in=erasure.accounts)
    lifecycle.end_all(running.filter(cancel_requested=False), lifecycle.cancel)


def _delete_jobs(jobs: QuerySet[Job]) -> Iterator[None]:
    while chosen := list(jobs.values_list("pk", flat=True)[:ROWS]):
        with transaction.atomic():
            # Another process may have handed some over before they were locked.
            ids = list(jobs.filter(pk__among=lifecycle.lock_jobs(chosen)).values_list("pk", flat=True))
            if not delete_history(ids):
                mentions.remove_from_admin_log(ids)
                Job.objects.filter(pk__among=ids).only("pk").delete()
        yield


def _delete(rows: QuerySet[Any]) -> Iterator[None]:
    while chosen := list(rows.values_list("pk", flat=True)[:ROWS]):
        rows.filter(pk__among=chosen).only("pk").delete()
        yield


@transaction.atomic
def _delete_accounts(ids: Collection[int]) -> None:
    """With their keys and subscriptions. What was written late keeps them for another round."""
    accounts = Account.objects.filter(pk__in=ids)
    list(accounts.select_for_update().order_by("pk").values_list("pk"))
    late = (
        Job.objects.filter(owner__in=ids),
        Conversation.objects.filter(owner__in=ids),
        Change.objects.filter(owner_id__in=ids),
        unnaming.named_usage(ids),
    )
    if not any(rows.exists() for rows in late):
        accounts.only("pk").delete()


def _finish(erasure: Erasure) -> bool:
    """False while an account is left."""
    if erasure.accounts.exists():
        return False
    with transaction.atomic():
        tenants = Tenant.objects.filter(erasure=erasure)
        if tenant := tenants.select_for_update().first():
            if erasure.accounts.exists():
                return False
            mentions.remove_tenant(tenant)
            tenants.delete()
        Erasure.objects.filter(pk=erasure.pk, finished_at=None).update(finished_at=clock.now())
    return True
