"""Takes runs from start to finish, all on one event loop. Celery's threads each wait on it for a message."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import partial
from typing import Any
from uuid import UUID

import uvloop
from django.utils.module_loading import import_string

from horus.core.encryption import KeyMissing
from horus.core.redis import wake_beat, wake_beat_now
from horus.core.text import one_line
from horus.sdk.manifest import Manifest
from tasks_app import lifecycle
from tasks_app.execution.base import LEASE_LOST, NOT_BEGUN, SHUT_DOWN, Execution, Executor, NotStored
from tasks_app.execution.database import Batcher, Database, DeferringBatcher, GatheringBatcher, Rush
from tasks_app.execution.journal import Journal
from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Ending, Result, Work
from tasks_app.models import Kind
from tasks_app.targets.handler import catalog, launcher
from tasks_app.targets.registry import QUEUES
from tasks_app.telemetry.observer import Observer
from tasks_app.worker import authorization
from tasks_app.worker.bookings import Booking, Bookings
from tasks_app.worker.lane import Lane
from tasks_app.worker.lease import Lease
from tasks_app.worker.run_log import report

logger = logging.getLogger(__name__)

DATABASE_THREADS = 6
MAX_OUTPUT_CHARACTERS = 256 * 1024
# How long shutdown waits for stopped work to wind down and its results to be stored.
WIND_DOWN_SECONDS = 5
# A run of a message that has grown is given back if it has no place by then, so that another worker can
# take it. Other kinds keep their turn: giving back the ends of their messages would starve some owners.
HOLD_SECONDS = 1
# While results wait to be stored, a crash repeats their work. So only callbacks' wait for long.
HIGH_VOLUME_RUSH = Rush(items=150, seconds=0.6, longest_wait_seconds=4)
RUSH = Rush(items=20, seconds=0.2, longest_wait_seconds=0.25)


class Runner:
    def __init__(self, capacities: Mapping[str, int]) -> None:
        self.lanes = {kind: Lane(kind, capacity) for kind, capacity in capacities.items()}
        self._loop = uvloop.new_event_loop()
        self._database = Database(DATABASE_THREADS)
        self._journal = Journal(self._database)
        self._starts = {
            kind: GatheringBatcher(self._database, partial(self._start, kind), lane.is_holding)
            for kind, lane in self.lanes.items()
        }
        for kind, starts in self._starts.items():
            self.lanes[kind].watches.append(starts.watch)
        self._endings = {
            kind: DeferringBatcher(
                self._database, _finish, HIGH_VOLUME_RUSH if QUEUES[kind].high_volume else RUSH
            )
            for kind in self.lanes
        }
        self._returns = Batcher(self._database, _hand_back)
        self._executors: dict[str, Executor] = {}
        self._received: set[UUID] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._executions: dict[UUID, Execution] = {}
        self._lease = Lease(self.lanes, self._executions.values, self._database)
        self.bookings: Bookings | None = None
        if lane := self.lanes.get(Kind.HTTP):
            self.bookings = Bookings(
                lane, self._database, lambda: self._lease.id, self._execute_and_store, self._spawn
            )
        self._observer: Observer | None = None
        self._closing = False
        self._out_of_time = False

    # These block, and are called from other threads.

    def open(self) -> None:
        self._observer = Observer.if_needed()
        threading.Thread(target=self._loop.run_forever, name="horus-runner", daemon=True).start()
        self._wait(self._open(catalog.manifest()))

    def start_children(self) -> None:
        """Ahead of need, and in the background. Otherwise each starts when a run needs it."""
        if lane := self.lanes.get(Kind.TASK):
            self._wait(launcher.prepare(lane.capacity))

    def perform(self, kind: str, run_ids: Sequence[UUID]) -> None:
        if not self._out_of_time:
            self._wait(self._perform_all(self.lanes[kind], run_ids))

    def book(self, size: int, load: Callable[[], Booking]) -> None:
        if self.bookings and not self._out_of_time:
            self._wait(self._see_through(self.bookings.hold(size, load)))

    def refuse_new_work(self) -> None:
        self._loop.call_soon_threadsafe(self._drain)

    def close(self, grace_seconds: float) -> None:
        self._wait(self._close(grace_seconds))
        self._loop.call_soon_threadsafe(self._loop.stop)
        if self._observer:
            self._observer.close()

    def _wait(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    # The rest runs on the loop.

    async def _open(self, manifest: Manifest) -> None:
        self._executors = {kind: import_string(QUEUES[kind].executor)() for kind in self.lanes}
        await self._lease.take(manifest)

    async def _perform_all(self, lane: Lane, run_ids: Sequence[UUID]) -> None:
        lane.has_taken_a_message = True
        mine = []
        for run_id in run_ids:
            if run_id in self._received:
                lane.release()
            else:
                self._received.add(run_id)
                mine.append(self._spawn(self._perform(lane, run_id)))
        if mine:
            await asyncio.wait(mine)

    async def _perform(self, lane: Lane, run_id: UUID) -> None:
        try:
            if await self._wait_for_a_place(lane, run_id):
                await self._start_and_finish(lane, run_id)
            else:
                await self._returns.submit(run_id)
        except Exception:
            logger.exception("Run %s could not be started.", run_id)

    async def _wait_for_a_place(self, lane: Lane, run_id: UUID) -> bool:
        if await lane.take_place(HOLD_SECONDS if QUEUES[lane.kind].largest_batch > 1 else None):
            if not self._closing:
                return True
            lane.places.release()
        lane.release()
        # Before it is given back, since it may come straight here again.
        self._received.remove(run_id)
        return False

    async def _start_and_finish(self, lane: Lane, run_id: UUID) -> None:
        work = None
        try:
            if work := await self._starts[lane.kind].submit(run_id):
                await self._execute_and_store(work)
        finally:
            if work is None:
                lane.leave()
            self._received.remove(run_id)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A shutdown waits for the task, or cancels it, before the database is closed."""
        self._tasks.add(task := self._loop.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _see_through(self, coroutine: Coroutine[Any, Any, None]) -> None:
        await asyncio.wait([self._spawn(coroutine)])

    async def _execute_and_store(self, work: Work) -> None:
        """The run has a place in its lane, which it leaves before its result is stored."""
        try:
            try:
                ending = await self._execute(work)
            finally:
                self.lanes[work.kind].leave()
            await self._store(work, ending)
        except Exception:
            logger.exception("Run %s could not be finished.", work.run_id)

    def _start(self, kind: str, run_ids: Sequence[UUID]) -> list[Work | None]:
        works = lifecycle.start(run_ids, kind, self._lease.id, bare=QUEUES[kind].high_volume)
        # The queue has room again. Beat hears of it only now, so that its look does not delay this start.
        if (lane := self.lanes[kind]).has_taken_a_message:
            lane.has_taken_a_message = False
            wake_beat_now()
        started = {work.run_id: work for work in works}
        return [started.get(run_id) for run_id in run_ids]

    async def _execute(self, work: Work) -> Ending:
        execution = Execution(work, self._database, self._journal, self.lanes[work.kind].waiting_places)
        self._executions[work.run_id] = execution
        if self._closing:
            execution.drain()
        if self._observer:
            self._observer.begin(execution)
        try:
            result = await execution.within_limits(self._work(execution))
        except KeyMissing as error:
            result = Result.failure(str(error))
        except Exception as error:
            logger.exception("The executor of run %s failed.", work.run_id)
            result = Result.failure(f"{type(error).__name__}: {error}")
        finally:
            del self._executions[work.run_id]
        worked_ms = execution.worked_ms
        try:
            await execution.recorded()
        except NotStored as error:
            result = error.result._replace(output=result.output)
        result = result._replace(
            request=execution.request,
            state=execution.new_state,
            output=execution.storable(result.output, MAX_OUTPUT_CHARACTERS),
            error=execution.storable(result.error),
            question=execution.storable(result.question, MAX_OUTPUT_CHARACTERS),
        )
        if self._observer:
            self._observer.end(result)
        return Ending(work.run_id, work.job.pk, work.lease, result, worked_ms, execution.closing_step)

    async def _work(self, execution: Execution) -> Result:
        # The start may have been on its way back from the database while either of these happened.
        if self._out_of_time:
            return NOT_BEGUN
        if not self._lease.covers(execution.work):
            return LEASE_LOST
        return await authorization.refusal(execution) or await self._executors[execution.work.kind].execute(
            execution
        )

    async def _store(self, work: Work, ending: Ending) -> None:
        try:
            await self._endings[work.kind].submit((work, ending))
        except Exception as error:
            logger.exception("The result of run %s could not be stored.", ending.run_id)
            failure = NotStored("result", error).result
            await self._endings[work.kind].submit((work, ending._replace(result=failure, closing_step=None)))

    def _drain(self) -> None:
        self._closing = True
        if self.bookings:
            self.bookings.give_all_back()
        for execution in self._executions.values():
            execution.drain()

    async def _close(self, grace_seconds: float) -> None:
        self._drain()
        await self._until_idle(grace_seconds)
        self._out_of_time = True
        for execution in self._executions.values():
            execution.stop(SHUT_DOWN)
        await self._until_idle(WIND_DOWN_SECONDS)
        for unfinished in self._tasks:
            unfinished.cancel()
        await self._until_idle(1)
        for executor in self._executors.values():
            await executor.close()
        await launcher.close()
        try:
            await self._lease.give_up()
        except Exception as error:
            logger.warning("The lease could not be given up, and will lapse: %s", one_line(repr(error)))
        self._database.close()

    async def _until_idle(self, seconds: float) -> None:
        deadline = self._loop.time() + seconds
        while self._tasks and self._loop.time() < deadline:
            await asyncio.wait(self._tasks, timeout=deadline - self._loop.time())


def _finish(batch: Sequence[tuple[Work, Ending]]) -> list[None]:
    lifecycle.finish([ending for _, ending in batch])
    report(batch)
    return [None] * len(batch)


def _hand_back(run_ids: Sequence[UUID]) -> list[None]:
    staging.hand_back(run_ids)
    wake_beat()
    return [None] * len(run_ids)
