"""Answers a retry from the record of an attempt that was cut off, while it repeats the same calls.

Calls that are made together arrive in any order, and those that failed or were in flight have no record.
So a call that is not found ends nothing. The record holds until the handler is given a new answer.
"""

from contextlib import suppress
from uuid import UUID

from django.db import IntegrityError

from horus.core.db import sql
from tasks_app.execution.base import Execution
from tasks_app.models import RecordedCall

MAX_REPLY_BYTES = 8 * 2**20

# The handler waits for this, and the ORM would double its time.
_KEEP = """
    INSERT INTO tasks_app_recordedcall (id, task_id, request_digest, content_type, body)
    VALUES (%(id)s, %(task)s, %(digest)s, %(type)s, %(body)s) RETURNING id
"""


class Replay:
    def __init__(self, execution: Execution) -> None:
        self._call = execution.database.call
        self._work = execution.work
        self._recorded = RecordedCall.objects.filter(task=self._work.task_id)
        # The digests of the calls that this attempt has yet to repeat, by id and oldest first.
        self._ahead: dict[UUID, str] = {}
        self._has_record = False

    async def load(self) -> None:
        if self._work.attempt > 1:
            calls = self._recorded.order_by("pk").values_list("pk", "request_digest")
            self._ahead = await self._call(lambda: dict(calls.all()))
            self._has_record = bool(self._ahead)

    async def answer_to(self, digest: str) -> RecordedCall | None:
        if (id := next((id for id, each in self._ahead.items() if each == digest), None)) is None:
            return None
        del self._ahead[id]
        return await self._call(self._recorded.filter(pk=id).first)

    async def keep(self, id: UUID, digest: str, content_type: str, body: bytes) -> None:
        """Before the handler has the whole reply, since it may be killed the moment after."""
        if outdated := list(self._ahead):
            self._ahead = {}
            await self._call(self._recorded.filter(pk__among=outdated).delete)
        attempts = self._work.job.max_attempts
        if len(body) <= MAX_REPLY_BYTES and (attempts is None or self._work.attempt < attempts):
            self._has_record = True
            call = {"id": id.hex, "task": self._work.task_id.hex, "digest": digest, "type": content_type}
            # The task may have been deleted, or the answer to an earlier commit lost.
            with suppress(IntegrityError):
                await self._call(sql.prepared_rows, _KEEP, **call, body=body)

    async def forget(self) -> None:
        if self._has_record:
            await self._call(self._recorded.delete)
