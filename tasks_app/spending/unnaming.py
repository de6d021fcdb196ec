"""Takes the names of erased accounts and their schedules out of usage. Ids and amounts stay."""

from collections.abc import Collection, Iterator, Sequence

from django.db.models import QuerySet

from horus.core.db import sql
from tasks_app.models import Usage

BATCH = 1000

# This lock keeps a row from being deleted, and waits for nothing else. Django cannot ask for it.
_KEEP_ACCOUNTS = sql.Dialects(
    postgresql="""
        SELECT id FROM accounts_account
        WHERE id IN (SELECT json_array_elements_text(%(ids)s)::bigint) ORDER BY id FOR KEY SHARE
    """,
    sqlite="SELECT id FROM accounts_account WHERE id IN (SELECT value FROM json_each(%(ids)s))",
)


def named_usage(owner_ids: Collection[int]) -> QuerySet[Usage]:
    return Usage.objects.filter(owner_id__in=owner_ids).exclude(owner_name="")


def unname_stored(owner_ids: Collection[int]) -> Iterator[None]:
    """Yields after each batch."""
    for owner_id in list(named_usage(owner_ids).values_list("owner_id", flat=True).distinct()):
        left = calls = named_usage([owner_id]).order_by("created_at")
        while batch := dict(left.values_list("pk", "created_at")[:BATCH]):
            Usage.objects.filter(pk__among=batch).update(owner_name="", schedule_name="")
            # So that no batch reads again what the earlier ones have done.
            left = calls.filter(created_at__gte=max(batch.values()))
            yield


def unname_late(calls: Sequence[Usage]) -> None:
    """For calls whose run may be gone, in the transaction that stores them.

    An account that still exists is kept until the commit, and its erasure then looks at usage once more.
    """
    if not calls:
        return
    kept = {id for (id,) in sql.rows(_KEEP_ACCOUNTS, ids=sql.array({call.owner_id for call in calls}))}
    for call in calls:
        if call.owner_id not in kept:
            call.owner_name = call.schedule_name = ""
