"""The interface between a worker and its executors. All of it runs on the worker's one event loop."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, Protocol, cast
from uuid import UUID

from horus.core.ids import new_id
from horus.core.text import MAX_STORED_CHARACTERS, clean, clean_json, cut, excerpt, redact
from horus.sdk.context import Context
from tasks_app.execution.database import Database
from tasks_app.execution.journal import Journal, Progress, Row
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import RunStatus, Step, StepType, Usage

logger = logging.getLogger(__name__)

# Long enough for stopped work to tidy up, and shorter than the margin before a lease lapses.
INSIST_SECONDS = 4

SHUT_DOWN = Result(RunStatus.INTERRUPTED, error="Its worker was shut down.")
HANDED_BACK = SHUT_DOWN._replace(handed_back=True)
NOT_BEGUN = Result.put_off(parked_for=0)
LEASE_LOST = Result(RunStatus.INTERRUPTED, error="Its worker could not renew its lease.")


class NotStored(Exception):
    """The database refused something of a run's. A retry would repeat the work in vain."""

    def __init__(self, what: str, error: BaseException) -> None:
        # Later lines quote the row.
        cause = cut(str(error).partition("\n")[0], 300)
        super().__init__(f"Its {what} could not be stored: {type(error).__name__}: {cause}")

    @property
    def result(self) -> Result:
        return Result.failure(clean(str(self)), retryable=False)


class Halted(Exception):
    """No new step may start: the worker is shutting down, or the run is no longer its own."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Executor(Protocol):
    async def execute(self, execution: "Execution") -> Result:
        """Do the work. A timeout or a cancel arrives as CancelledError: stop the work and re-raise."""

    async def close(self) -> None: ...


class Execution:
    """One run in progress: its work, its working time, and the means to record what happens."""

    def __init__(
        self, work: Work, database: Database, journal: Journal, waiting_places: asyncio.Semaphore
    ) -> None:
        self.work = work
        self.database = database
        self.waiting_places = waiting_places
        # Kept here so that a callback's trace names its request however the run ends.
        self.request: str | None = None
        # Masked in everything that is stored about the run, should the other side echo them.
        self.secrets: list[str] = []
        # Set before any effect that a `not_working` wait may follow.
        self.has_begun = False
        # Names the tool call that is being made.
        self.call_id: str | None = None
        # The text of `ctx.state`, once the run has changed it.
        self.new_state: str | None = None
        # It is stored with the result, which saves a transaction.
        self.closing_step: Step | None = None
        # Hears of each step, with its details, while the run is traced.
        self.on_step: Callable[[Step, dict[str, Any]], None] | None = None
        self._journal = journal
        self._last_write: asyncio.Future[bool] | None = None
        self._not_stored: NotStored | None = None
        self._began = time.monotonic()
        self._idle = 0.0
        self._idle_since: float | None = None
        self._task: asyncio.Task[Any] | None = None
        self._alarm: asyncio.Handle
        self._interruptions = 0
        self._stopped: Result | None = None
        self._is_draining = False
        self._is_between_steps = False

    def now(self) -> datetime:
        """The database's time, without asking it."""
        return self.work.started_at + timedelta(seconds=time.monotonic() - self._began)

    @property
    def worked_ms(self) -> int:
        until = self._idle_since or time.monotonic()
        return self.work.worked_ms + round((until - self._began - self._idle) * 1000)

    @property
    def is_idle(self) -> bool:
        return self._idle_since is not None

    @property
    def was_shut_down_waiting(self) -> bool:
        """It had yet to begin, and will be queued again."""
        return self._stopped is NOT_BEGUN

    @property
    def seconds_left(self) -> float:
        return self.work.job.timeout_secs - self.worked_ms / 1000

    async def within_limits(self, working: Awaitable[Result]) -> Result:
        """Await the work until it ends, is stopped, or runs out of time. A late result is discarded."""
        self._task = task = cast(asyncio.Task[Any], asyncio.current_task())
        self._watch_the_time()
        try:
            result = await working
        except (Exception, asyncio.CancelledError):
            if self._stopped is None or task.cancelling() > self._interruptions:
                raise
        finally:
            self._task = None
            self._alarm.cancel()
            for _ in range(self._interruptions):
                task.uncancel()
        return self._stopped or result

    def stop(self, result: Result) -> None:
        """End the work now with this result."""
        if self._task is not None and self._stopped is None:
            self._stopped = result
            self._alarm.cancel()
            self._alarm = asyncio.get_running_loop().call_soon(self._interrupt, self._task)

    def drain(self) -> None:
        """If the run can resume elsewhere, let its step in flight end, and start no other."""
        self._is_draining = self.work.resumes_left is not None
        if self._is_draining and self._is_between_steps:
            self.stop(HANDED_BACK)

    @contextmanager
    def between_steps(self) -> Iterator[None]:
        """Nothing is in flight, so a worker that shuts down need not wait for this run."""
        if self._is_draining:
            raise Halted(HANDED_BACK)
        before, self._is_between_steps = self._is_between_steps, True
        try:
            yield
        finally:
            self._is_between_steps = before
        # The wait may have ended just ahead of the cancel that a shutdown sent it.
        if self._is_draining:
            raise Halted(HANDED_BACK)

    def _watch_the_time(self) -> None:
        """A wait that stops the run's clock does not move the alarm. It rings early, and is set again."""
        seconds = self.seconds_left
        self._alarm = asyncio.get_running_loop().call_later(max(seconds, 0.01), self._watch_the_time)
        if seconds <= 0:
            self.stop(Result.failure(f"Timed out after {self.work.job.timeout_secs} s."))

    def _interrupt(self, task: "asyncio.Task[Any]") -> None:
        """Again and again, because a library may swallow a cancel that comes together with a result."""
        self._interruptions += task.cancel()
        self._alarm = asyncio.get_running_loop().call_later(INSIST_SECONDS, self._interrupt, task)

    @contextmanager
    def not_working(self) -> Iterator[None]:
        """Stop the run's clock while it waits for Horus itself, such as for a process to boot."""
        if self.is_idle:
            yield
            return
        self._idle_since = time.monotonic()
        try:
            yield
        except asyncio.CancelledError:
            # A shutdown that finds the run still waiting to begin costs it no attempt.
            if self._stopped is SHUT_DOWN and not self.has_begun:
                self._stopped = NOT_BEGUN
            raise
        finally:
            self._idle += time.monotonic() - self._idle_since
            self._idle_since = None

    def step(
        self,
        type: StepType,
        name: str,
        since: datetime | None = None,
        *,
        input: Any = None,
        output: Any = None,
        error: str | None = None,
        is_last: bool = False,
        **details: Any,
    ) -> None:
        """Add a step that began at `since` and ends now to the trace. It is cleaned and cut here."""
        now = self.now()
        since = since or now
        step = Step(
            id=new_id(now),
            run_id=self.work.run_id,
            type=type,
            name=clean(cut(name, 300)),
            started_at=since,
            duration_ms=round((now - since).total_seconds() * 1000),
            input=self.storable(input),
            output=self.storable(output),
            error=self.storable(error),
        )
        if is_last:
            self.closing_step = step
        else:
            self.record(step)
        if self.on_step:
            self.on_step(step, details)

    def record_usage(
        self, model: str, cost_usd: Decimal | None, tokens: dict[str, int], id: UUID | None = None
    ) -> None:
        job, owner = self.work.job, self.work.job.owner
        self.record(
            Usage(
                id=id or new_id(self.now()),
                run_id=self.work.run_id,
                schedule_id=job.schedule_id,
                schedule_name=job.name if job.schedule_id else "",
                owner_id=owner.pk,
                owner_name=owner.name,
                tenant_id=owner.tenant_id,
                agent=job.agent.name if job.agent else "",
                model=model,
                cost_usd=cost_usd,
                created_at=self.now(),
                **tokens,
            )
        )

    def storable(self, value: Any, limit: int = MAX_STORED_CHARACTERS) -> Any:
        """A JSON value cleaned, with the run's secrets masked, and cut to the limit."""
        if value is None:
            return None
        return excerpt(redact(clean_json(value), self.secrets) if self.secrets else value, limit)

    def record(self, row: Row) -> None:
        """Queue a row. It is written in order, even if the run is cancelled, and before the run's result."""
        self._last_write = self._journal.write(self.work, row)
        what = "conversation" if isinstance(row, Progress) else str(row._meta.verbose_name)
        self._last_write.add_done_callback(partial(self._stop_if_refused, what))

    def _stop_if_refused(self, what: str, write: "asyncio.Future[bool]") -> None:
        if error := write.exception():
            logger.error("The %s of run %s could not be stored.", what, self.work.run_id, exc_info=error)
            self._not_stored = self._not_stored or NotStored(what, error)
            self.stop(self._not_stored.result)

    async def recorded(self) -> None:
        """Wait until every queued row is in the database. Raises NotStored if any was refused."""
        if self._last_write is not None:
            await asyncio.wait([self._last_write])
        if self._not_stored:
            raise self._not_stored

    async def confirm(self) -> None:
        """Before an effect: all is recorded, so no other worker can resume the run without knowing of it."""
        await self.recorded()
        if self._last_write is not None and not self._last_write.result():
            raise Halted(LEASE_LOST)

    def context(self, on_log: Callable[[str], None]) -> Context:
        work = self.work
        return Context(
            task_id=str(work.task_id),
            run_id=str(work.run_id),
            attempt=work.attempt,
            slot=work.slot,
            trigger=work.trigger,
            input=work.input,
            schedule=work.job.name if work.job.schedule_id else None,
            owner=work.job.owner.name,
            roles=sorted(work.job.owner.roles),
            trial=work.trial,
            call_id=self.call_id,
            last_success_at=work.last_success_at,
            state=json.loads(self.new_state or work.state or "{}"),
            credentials=dict(work.credentials),
            on_log=on_log,
        )
