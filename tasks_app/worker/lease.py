"""A worker's lease, and the watch that stops runs which are no longer its to execute."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings

from horus.core.db.outages import log_failure
from horus.sdk.manifest import Manifest
from tasks_app import lifecycle
from tasks_app.execution.base import LEASE_LOST, Execution
from tasks_app.execution.database import Database
from tasks_app.leases import expiry, heartbeats
from tasks_app.lifecycle.verdicts import CANCELLED
from tasks_app.lifecycle.work import Work
from tasks_app.models import Role, Run, RunStatus
from tasks_app.targets.handler import published

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.5
# Work stops this long before the lease would lapse, so that it never overlaps its own retry.
SAFETY_SECONDS = 5


class Lease:
    id: UUID

    def __init__(
        self, kinds: Iterable[str], executions: Callable[[], Collection[Execution]], shared: Database
    ) -> None:
        self._kinds = list(kinds)
        self._executions = executions
        # Its own connection, so that nothing delays a renewal. Whatever locks jobs uses the shared ones.
        self._database = Database(threads=1)
        self._shared = shared
        self._good_until = 0.0
        self._duties: list[asyncio.Task[None]] = []

    async def take(self, manifest: Manifest) -> None:
        await self._register()
        await self._shared.call(self._publish, manifest)
        self._duties = [
            asyncio.create_task(_repeat(duty, seconds))
            for duty, seconds in (
                (self._renew, heartbeats.RENEW_SECONDS),
                (partial(self._shared.once, self._publish, manifest), heartbeats.RENEW_SECONDS),
                (self._extend_deadlines, heartbeats.RENEW_SECONDS),
                (partial(self._shared.once, expiry.interrupt_lost_runs), heartbeats.RENEW_SECONDS),
                (self._stop_unwanted, WATCH_SECONDS),
                (self._stop_uncovered, WATCH_SECONDS),
            )
        ]

    def covers(self, work: Work) -> bool:
        return work.lease == self.id and asyncio.get_running_loop().time() < self._good_until

    async def give_up(self) -> None:
        for duty in self._duties:
            duty.cancel()
        try:
            await asyncio.wait_for(self._database.once(heartbeats.retire, self.id), 2)
        finally:
            self._database.close()

    async def _register(self) -> None:
        asked_at = asyncio.get_running_loop().time()
        self.id = await self._database.call(heartbeats.register, Role.WORKER, self._kinds)
        self._good_until = asked_at + settings.SCHEDULE_CLAIM_SECONDS - SAFETY_SECONDS

    def _publish(self, manifest: Manifest) -> None:
        published.publish(self.id, manifest, self._kinds)
        published.forget_stale()

    async def _renew(self) -> None:
        asked_at = asyncio.get_running_loop().time()
        if await self._database.once(heartbeats.renew, self.id):
            self._good_until = asked_at + settings.SCHEDULE_CLAIM_SECONDS - SAFETY_SECONDS
        else:
            logger.warning("This worker's lease has lapsed. It stops its runs and takes a new one.")
            self._good_until = 0
            await self._stop_uncovered()
            await self._register()

    async def _extend_deadlines(self) -> None:
        if waiting := [execution.work for execution in self._executions() if execution.is_idle]:
            interval = timedelta(seconds=heartbeats.RENEW_SECONDS)
            await self._shared.once(lifecycle.extend_deadlines, waiting, interval)

    async def _stop_unwanted(self) -> None:
        # Listed before the query, so that a run which starts meanwhile is not taken for a deleted one.
        if executions := list(self._executions()):
            wanted = await self._database.once(_still_wanted, self.id)
            for execution in executions:
                if execution.work.run_id not in wanted:
                    execution.stop(CANCELLED if self.covers(execution.work) else LEASE_LOST)

    async def _stop_uncovered(self) -> None:
        for execution in self._executions():
            if not self.covers(execution.work):
                execution.stop(LEASE_LOST)


def _still_wanted(lease: UUID) -> set[UUID]:
    running = Run.objects.filter(status=RunStatus.RUNNING, lease=lease, cancel_requested=False)
    return set(running.values_list("pk", flat=True))


async def _repeat(duty: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        try:
            await duty()
        except Exception as error:
            log_failure(logger, "A worker's upkeep failed", error)
            await asyncio.sleep(1)
        else:
            await asyncio.sleep(seconds)
