"""The API's routes, one class for each thing that they are about. Lists are lazy, and newest first."""

import builtins
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any, Literal
from urllib.parse import quote

from typing_extensions import Unpack

from horus.client import shapes
from horus.client.connection import Connection, Id, segment
from horus.client.inputs import (
    EntryFields,
    Moment,
    OneOffFields,
    PreviewOptions,
    ScheduleChanges,
    ScheduleOptions,
    WriteOffChoice,
)
from horus.client.waiting import wait

PAGE_SIZE = 100
WAIT_SECONDS = 600


class Routes:
    def __init__(self, connection: Connection) -> None:
        self._api = connection


class Schedules(Routes):
    def list(
        self,
        *,
        scope: Literal["own", "tenant"] = "own",
        metadata: Mapping[str, str] | None = None,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[shapes.Schedule]:
        query = {"scope": scope, **metadata_query(metadata)}
        return self._api.items(shapes.Schedule, "/schedules", "schedules", page_size, **query)

    def rights(self) -> shapes.Rights:
        """Whether the caller may schedule, and may see the tenant's schedules."""
        return self._api.call(shapes.Rights, "GET", "/schedules", query={"limit": 1})

    def get(self, id: Id) -> shapes.Schedule:
        return self._api.call(shapes.Schedule, "GET", f"/schedules/{segment(id)}")

    def create(self, name: str, cron: str | None = "", **fields: Unpack[ScheduleOptions]) -> shapes.Schedule:
        """Give one target: `agent` with `prompt`, `handler_url` or `task`.

        With `webhook` or `after`, `cron` may be left out. With None for it, the schedule runs only by hand.
        """
        return self._api.call(shapes.Schedule, "POST", "/schedules", {"name": name, "cron": cron, **fields})

    def update(
        self, id: Id, *, if_match: str | None = None, **changes: Unpack[ScheduleChanges]
    ) -> shapes.Schedule:
        """What is left out stays as it is. `if_match` is the `etag` that the schedule must still have."""
        path = f"/schedules/{segment(id)}"
        return self._api.call(shapes.Schedule, "PATCH", path, changes, headers=_precondition(if_match))

    def delete(self, id: Id, *, if_match: str | None = None) -> None:
        self._api.delete(f"/schedules/{segment(id)}", headers=_precondition(if_match))

    def run(self, id: Id, *, deliver: bool = True, input: Any = None) -> shapes.Run:
        """Queue a run now. Without `deliver`, its report is sent nowhere."""
        body = {"deliver": deliver} if input is None else {"deliver": deliver, "input": input}
        return self._api.call(shapes.Run, "POST", f"/schedules/{segment(id)}/runs", body)

    def discard_inputs(self, id: Id) -> int:
        """Those that wait in its inbox. Gives how many there were."""
        return self._api.call(shapes.Discarded, "DELETE", f"/schedules/{segment(id)}/inputs").discarded

    def backfill(self, id: Id, from_: Moment, to: Moment, *, dry_run: bool = False) -> shapes.BackfillPlan:
        """Run every slot of a past range, ends included."""
        body = {"from": from_, "to": to, "dry_run": dry_run}
        return self._api.call(shapes.BackfillPlan, "POST", f"/schedules/{segment(id)}/backfill", body)

    def get_backfill(self, id: Id) -> shapes.Backfill:
        return self._api.call(shapes.Backfill, "GET", f"/schedules/{segment(id)}/backfill")

    def cancel_backfill(self, id: Id) -> None:
        self._api.delete(f"/schedules/{segment(id)}/backfill")

    def runs(self, id: Id, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Run]:
        return self._api.items(shapes.Run, f"/schedules/{segment(id)}/runs", "runs", page_size)

    def preview(self, cron: str, **options: Unpack[PreviewOptions]) -> shapes.Preview:
        """An expression in words, with its next slots. Nothing is stored."""
        return self._api.call(shapes.Preview, "POST", "/schedules/preview", {"cron": cron, **options})


def metadata_query(pairs: Mapping[str, str] | None) -> dict[str, str]:
    return {f"metadata.{key}": value for key, value in (pairs or {}).items()}


def _precondition(etag: str | None) -> dict[str, str]:
    return {} if etag is None else {"If-Match": etag}


class Entries(Routes):
    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Entry]:
        return self._api.items(shapes.Entry, "/entries", "tasks", page_size)

    def register(self, entries: Iterable[EntryFields], *, prune: bool = False) -> builtins.list[str]:
        """All or none of them. Gives any warnings. With `prune`, the caller's other entries are cancelled."""
        answer = self._api.call(shapes.Registered, "POST", "/entries", [*entries], query={"prune": prune})
        return answer.warnings

    def cancel(self, name: str) -> bool:
        """False if there was no such entry."""
        # No entry has such a name, and the server would read it as another.
        if not name or name.endswith("/"):
            return False
        path = "/entries/" + quote(name, safe="").replace(".", "%2E")
        return self._api.call(shapes.Cancelled, "DELETE", path).cancelled


class Tasks(Routes):
    def list(
        self,
        *,
        status: str | None = None,
        schedule: Id | None = None,
        metadata: Mapping[str, str] | None = None,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[shapes.Task]:
        query = {"status": status, "schedule": schedule, **metadata_query(metadata)}
        return self._api.items(shapes.Task, "/tasks", "tasks", page_size, **query)

    def get(self, id: Id) -> shapes.TaskWithRuns:
        return self._api.call(shapes.TaskWithRuns, "GET", f"/tasks/{segment(id)}")

    def create(
        self, *, idempotency_key: str | None = None, **fields: Unpack[OneOffFields]
    ) -> shapes.TaskWithRuns:
        """A one-off task. Repeating an `idempotency_key` gives the first task again."""
        if idempotency_key is not None and not (idempotency_key.isascii() and idempotency_key.isprintable()):
            raise ValueError("An idempotency_key must be printable ASCII.")
        headers = {} if idempotency_key is None else {"Idempotency-Key": idempotency_key}
        return self._api.call(shapes.TaskWithRuns, "POST", "/tasks", fields, headers=headers)

    def cancel(self, id: Id) -> shapes.TaskWithRuns:
        return self._api.call(shapes.TaskWithRuns, "POST", f"/tasks/{segment(id)}/cancel")

    def delete(self, id: Id) -> None:
        self._api.delete(f"/tasks/{segment(id)}")

    def wait(self, id: Id, *, timeout: float | None = WAIT_SECONDS) -> shapes.TaskWithRuns:
        """Until its last attempt has ended, well or not, or it waits for a person."""
        return wait(lambda: self.get(id), f"task {id}", timeout)


class Runs(Routes):
    def list(
        self,
        *,
        status: str | None = None,
        schedule: Id | None = None,
        owner: str | None = None,
        trigger: str | None = None,
        since: date | str | None = None,
        metadata: Mapping[str, str] | None = None,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[shapes.Run]:
        """`since` is a period such as "7d", a date, or a time with its offset."""
        start = since.isoformat() if isinstance(since, date) else since
        filters = {"status": status, "schedule": schedule, "owner": owner, "trigger": trigger, "since": start}
        return self._api.items(shapes.Run, "/runs", "runs", page_size, **filters, **metadata_query(metadata))

    def get(self, id: Id) -> shapes.Run:
        return self._api.call(shapes.Run, "GET", f"/runs/{segment(id)}")

    def wait(self, id: Id, *, timeout: float | None = WAIT_SECONDS) -> shapes.Run:
        """Until this attempt has ended, well or not, or it waits for a person."""
        return wait(lambda: self.get(id), f"run {id}", timeout)

    def answer(self, id: Id | shapes.Run, answer: str, *, question_id: Id | None = None) -> shapes.Run:
        """Give the run that was shown, or its `question_id`: a later question then raises `Conflict`."""
        return self._reply(id, question_id, answer=answer)

    def approve(
        self, id: Id | shapes.Run, reason: str | None = None, *, question_id: Id | None = None
    ) -> shapes.Run:
        return self._reply(id, question_id, approve=True, reason=reason)

    def deny(
        self, id: Id | shapes.Run, reason: str | None = None, *, question_id: Id | None = None
    ) -> shapes.Run:
        return self._reply(id, question_id, approve=False, reason=reason)

    def _reply(self, run: Id | shapes.Run, question_id: Id | None, **reply: object) -> shapes.Run:
        id, seen = _question_seen(run, question_id)
        return self._api.call(shapes.Run, "POST", f"/runs/{segment(id)}/answer", reply | seen)


class Traces(Routes):
    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Trace]:
        return self._api.items(shapes.Trace, "/traces", "traces", page_size)

    def get(self, id: Id) -> shapes.TraceWithSteps:
        return self._api.call(shapes.TraceWithSteps, "GET", f"/traces/{segment(id)}")


class Conversations(Routes):
    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Conversation]:
        return self._api.items(shapes.Conversation, "/conversations", "conversations", page_size)

    def get(self, id: Id, *, html: bool = False) -> shapes.Transcript:
        """`id` is the `thread_id` of a run. `html` adds the assistant's text as safe HTML."""
        return self._api.call(shapes.Transcript, "GET", f"/conversations/{segment(id)}", query={"html": html})

    def begin(self, agent: str, message: str) -> shapes.Run:
        return self._api.call(shapes.Run, "POST", "/conversations", {"agent": agent, "message": message})

    def send(self, id: Id | shapes.Transcript, message: str, *, question_id: Id | None = None) -> shapes.Run:
        """Give the transcript that was shown, and the message cannot answer a question that came later."""
        id, seen = _question_seen(id, question_id)
        path = f"/conversations/{segment(id)}/messages"
        return self._api.call(shapes.Run, "POST", path, {"message": message, **seen})

    def delete(self, id: Id) -> None:
        """One of the caller's own chats."""
        self._api.delete(f"/conversations/{segment(id)}")


class WriteOffs(Routes):
    """For operators."""

    def list(
        self, *, page_size: int = PAGE_SIZE, **which: Unpack[WriteOffChoice]
    ) -> Iterator[shapes.WriteOff]:
        return self._api.items(shapes.WriteOff, "/write-offs", "write_offs", page_size, **which)

    def release(self, **which: Unpack[WriteOffChoice]) -> shapes.Released:
        """Give budgets back those that match all that is given."""
        return self._api.call(shapes.Released, "POST", "/write-offs/release", which)


def _question_seen(
    shown: Id | shapes.Run | shapes.Transcript, question_id: Id | None
) -> tuple[Id, dict[str, object]]:
    """The id of what is replied to, and the field that names its question, where that is known."""
    named: dict[str, object] = {} if question_id is None else {"question_id": question_id}
    if isinstance(shown, shapes.Shape):
        # A server that sends no question_id would refuse one.
        return shown.id, shown.model_dump(include={"question_id"}, exclude_unset=True) | named
    return shown, named
