"""What workers have published of their modules, for processes that lack them.

Each worker keeps a row fresh, and deletes those that have been stale for a lease's length. So the rows
are what a deploy may yet bring or has just taken away, and while no worker runs, the last ones stay.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from uuid import UUID

from django.conf import settings

from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import PermissionDenied
from horus.sdk.declarations import Access
from horus.sdk.manifest import Manifest
from tasks_app.leases import heartbeats
from tasks_app.models import Publication, Role
from tasks_app.targets.handler import catalog


def publish(id: UUID, manifest: Manifest, kinds: Iterable[str]) -> None:
    """A worker's id is its lease's."""
    now = clock.now()
    if not Publication.objects.filter(pk=id).update(seen_at=now):
        project = settings.HORUS_TASK_SETTINGS
        Publication.objects.create(id=id, kinds=list(kinds), project=project, seen_at=now, **manifest)


def forget_stale() -> None:
    now, lease = clock.now(), timedelta(seconds=settings.SCHEDULE_CLAIM_SECONDS)
    # The database's clock may have been ahead.
    if (stale := Publication.objects.exclude(seen_at__range=(now - lease, now + lease))).exists():
        stale.delete()


def of_live_workers() -> list[Publication]:
    """The oldest first."""
    alive = heartbeats.alive(Role.WORKER, clock.now())
    return list(Publication.objects.filter(pk__in=alive.values("pk")).order_by("pk"))


def may_use(name: str, owner: Account) -> bool | None:
    """Whether any known version of the handler lets the owner use it. None if there is no such handler."""
    here = catalog.handlers().get(name)
    if here and here.usable_by(owner.name, owner.is_operator):
        return True
    versions = [each[name] for each in Publication.objects.values_list("handlers", flat=True) if name in each]
    return any(allows(accounts, owner) for accounts in versions) if here or versions else None


def allows(accounts: Iterable[str], owner: Account) -> bool:
    return Access(frozenset(accounts)).usable_by(owner.name, owner.is_operator)


def handler_names() -> list[str]:
    return _names("handlers", catalog.handlers())


def usable_handlers(owner: Account) -> list[str]:
    """The names for which `may_use` holds, in one statement."""
    versions = Publication.objects.values_list("handlers", flat=True)
    names = {name for each in versions for name in each if allows(each[name], owner)}
    for name, handler in catalog.handlers().items():
        # One that a setting has turned off refuses.
        with suppress(PermissionDenied):
            if handler.usable_by(owner.name, owner.is_operator):
                names.add(name)
    return sorted(names)


def tool_names() -> list[str]:
    return _names("tools", catalog.tools())


def _names(column: str, here: Iterable[str]) -> list[str]:
    elsewhere = (name for names in Publication.objects.values_list(column, flat=True) for name in names)
    return list(dict.fromkeys([*here, *elsewhere]))
