"""What a run needs, besides its conversation, to go on after a pause, a wait or the loss of its worker."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple
from uuid import UUID

from horus.core.text import as_bytes
from tasks_app.lifecycle.work import Work
from tasks_app.models import ConversationMessage, Run


@dataclass
class Checkpoint:
    """Stored as JSON in the run. 0.1.0 wrote only the first two fields."""

    agent: str
    steps: int = 0
    # The time that the model is told. It stays, so that a resumed run still finds the provider's cache.
    told_time: str | None = None
    # The id of the last tool call that was begun. It is stored before the tool starts.
    begun: str | None = None
    # The arguments that a person was shown, as text, for the call that waits for approval or was begun.
    arguments: str | None = None
    # The last reply's calls repeat a credential, so the stored ones, in which it is masked, are not the same.
    is_masked: bool = False
    # The fields of the result with which a tool ended the run.
    result: dict[str, Any] | None = None
    # `ctx.state` as its gate and its tools have changed it. Only a success saves it.
    state: str | None = None
    # Which watched sources could not be read, and why.
    unread: str | None = None
    # Set when a provider's error ended the run: see `failed_attempt`.
    fingerprint: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class Attempt(NamedTuple):
    thread_id: UUID
    steps: int
    state: str | None
    unread: str | None


def fingerprint(work: Work, added_messages: int) -> str:
    """Changes when a person edits what was asked, or adds to the conversation."""
    job = work.job
    return sha256(
        as_bytes([job.agent_id, job.prompt, job.gate, job.watch, job.output_schema, added_messages])
    ).hexdigest()


def failed_attempt(work: Work) -> Attempt | None:
    """The attempt before this one, if a provider's error ended it and its steps still hold."""
    before = Run.objects.filter(task=work.task_id, attempt=work.attempt - 1).first()
    if before and before.thread_id and before.checkpoint:
        added = ConversationMessage.objects.filter(conversation=before.thread_id).count()
        if before.checkpoint.get("fingerprint") == fingerprint(work, added):
            saved = before.checkpoint
            return Attempt(before.thread_id, saved["steps"], saved.get("state"), saved.get("unread"))
    return None
