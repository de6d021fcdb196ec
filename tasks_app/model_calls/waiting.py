"""How a run waits: in its worker's place if that is brief, and otherwise parked in the database."""

import asyncio
from contextlib import nullcontext
from datetime import datetime

from tasks_app import lifecycle
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Wait
from tasks_app.models import WaitingFor


class NotAdmitted(Exception):
    """The call is not to be made now, and the run gets this result."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Waiting:
    """Keeps `Run.waiting_for` true, and adds up the time that providers have cost the run."""

    def __init__(self, execution: Execution) -> None:
        self.may_park = True
        self._execution = execution
        self._wait = execution.work.wait

    @property
    def seconds(self) -> float:
        """Of the present wait, which may have begun on another worker."""
        since: datetime | None = self._wait.waiting_since if self._wait.waiting_for else None
        return max((self._execution.now() - since).total_seconds(), 0) if since else 0

    @property
    def provider_seconds(self) -> float:
        present = self.seconds if self._wait.waiting_for == WaitingFor.PROVIDER else 0
        return self._wait.provider_wait_ms / 1000 + present

    async def note(self, reason: WaitingFor | None) -> None:
        if reason != self._wait.waiting_for:
            execution = self._execution
            since = execution.now() if reason else None
            self._wait = Wait(reason, since, round(self.provider_seconds * 1000))
            await execution.database.call(lifecycle.note_wait, execution.work, self._wait)

    async def in_place(self, seconds: float, *, is_long: bool) -> bool:
        """Sleep, unless the wait is long, or so many of the worker's runs do that others need the place."""
        places = self._execution.waiting_places if self.may_park else nullcontext()
        if self.may_park and (is_long or self._execution.waiting_places.locked()):
            return False
        async with places:
            with self._execution.between_steps():
                await asyncio.sleep(seconds)
        return True
