"""What a delivery says. It carries a copy, since its run may be pruned before it arrives."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from horus.core.links import link
from horus.core.text import one_line
from tasks_app.models import Job


class Event(StrEnum):
    REPORT = "report"
    QUESTION = "question"
    ALERT = "alert"
    RECOVERY = "recovery"


@dataclass(frozen=True)
class Message:
    event: Event
    subject: str
    text: str
    output: Any = None
    task_id: UUID | None = None
    run_id: UUID | None = None
    thread_id: UUID | None = None
    question_id: UUID | None = None

    @property
    def path(self) -> str:
        query = f"?question={self.question_id}" if self.question_id else ""
        return f"/{query}#/conversations/{self.thread_id}" if self.thread_id else "/"

    def as_json(self, source: Job) -> dict[str, Any]:
        """Also the body that a URL receives."""
        ids = {
            "schedule_id": source.schedule_id,
            "task_id": self.task_id,
            "run_id": self.run_id,
            "question_id": self.question_id,
        }
        return {
            "event": self.event,
            "name": source.name,
            "subject": one_line(self.subject),
            "text": self.text,
            "output": self.output,
            "link": link(self.path),
            **{name: id and str(id) for name, id in ids.items()},
        }


def as_text(message: dict[str, Any]) -> str:
    invitation = "Answer it here" if message["event"] == Event.QUESTION else "Open in Horus"
    return f"{message['text']}\n\n{invitation}: {message['link']}\n"
