"""Queues deliveries in the transaction that stores what they tell of: neither comes without the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from uuid import UUID

from horus.core.db import bulk
from horus.core.ids import new_id
from horus.core.links import page_link
from horus.core.outbound.rules import mask
from horus.core.redis import wake_beat
from horus.core.text import as_text, one_line
from tasks_app import lifecycle
from tasks_app.lifecycle.verdicts import Verdict
from tasks_app.models import Job, Kind, Origin, Outcome, RunStatus, SkipReason, Trigger
from tasks_app.models.runs import question_id_of
from tasks_app.targets.delivery.destinations import EMAIL

ATTEMPTS = 10
TIMEOUT_SECONDS = 60


class Event(StrEnum):
    REPORT = "report"
    QUESTION = "question"
    ALERT = "alert"
    RECOVERY = "recovery"


@dataclass(frozen=True)
class Message:
    """What a delivery says. It carries a copy, since its run may be pruned before it arrives."""

    event: Event
    subject: str
    text: str
    output: Any = None
    task_id: UUID | None = None
    run_id: UUID | None = None
    thread_id: UUID | None = None
    question_id: UUID | None = None
    awaiting: str | None = None

    def link(self, source: Job) -> str:
        # An alert is about its schedule, and outlasts the run that raised it.
        if source.schedule_id and self.event in (Event.ALERT, Event.RECOVERY):
            return page_link(schedule_id=source.schedule_id)
        return page_link(
            schedule_id=source.schedule_id,
            run_id=self.run_id,
            # A metered handler has a conversation too, but its result is not in it.
            conversation_id=self.thread_id if source.kind == Kind.AGENT else None,
            question_id=self.question_id,
        )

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
            "awaiting": self.awaiting,
            "link": self.link(source),
            **{name: id and str(id) for name, id in ids.items()},
        }


class Delivery(NamedTuple):
    source: Job
    to: str
    message: Message


def enqueue(deliveries: Sequence[Delivery], now: datetime) -> None:
    jobs = [_job(delivery, now) for delivery in deliveries]
    tasks = [
        lifecycle.NewTask(job.pk, job.owner_id, job.kind, Trigger.DELIVERY, parent_id=each.message.task_id)
        for job, each in zip(jobs, deliveries, strict=True)
    ]
    bulk.insert(Job, bulk.rows_of(jobs))
    if lifecycle.enqueue(tasks, now):
        wake_beat()


def _job(delivery: Delivery, now: datetime) -> Job:
    message = delivery.message.as_json(delivery.source)
    return Job(
        id=new_id(now),
        origin=Origin.DELIVERY,
        owner_id=delivery.source.owner_id,
        name=message["subject"][:200],
        description=f"To {mask(delivery.to)}",
        kind=Kind.HTTP,
        deliver_to=[delivery.to],
        body=message,
        timeout_secs=TIMEOUT_SECONDS,
        max_attempts=ATTEMPTS,
        retry_delay_secs=delivery.source.retry_delay_secs,
        created_at=now,
    )


def enqueue_results(ended: Sequence[lifecycle.Ended], now: datetime, **signal: Any) -> None:
    worth_sending = [end for end in ended if end.run.delivers and _is_worth_sending(end)]
    jobs = Job.objects.in_bulk([end.run.job_id for end in worth_sending])
    deliveries = []
    for end in worth_sending:
        job = jobs[end.run.job_id]
        message = _message(end, job, now)
        # A program at a URL or behind a channel expects results there, and nothing else.
        destinations = [to for to in job.deliver_to or () if to == EMAIL or message.event != Event.ALERT]
        deliveries += [Delivery(job, to, message) for to in destinations]
    enqueue(deliveries, now)


def _is_worth_sending(end: lifecycle.Ended) -> bool:
    result = end.result
    if result.status == RunStatus.SUCCEEDED:
        return result.outcome != Outcome.NOTHING and result.output is not None and not end.run.backfill
    return result.status == RunStatus.PAUSED or _is_lost_reminder(end)


def _is_lost_reminder(end: lifecycle.Ended) -> bool:
    """An agent's one-off has no alerts and no next run, so its owner would never know."""
    is_lost = end.verdict is Verdict.FAILED or (
        end.verdict is Verdict.CANCELLED and end.result.skip == SkipReason.BUDGET
    )
    return is_lost and end.run.trigger == Trigger.API and end.run.kind == Kind.AGENT


def _message(end: lifecycle.Ended, job: Job, now: datetime) -> Message:
    run, result = end.run, end.result
    ids = run.task_id, run.id, run.thread_id
    if result.status == RunStatus.PAUSED:
        subject = f"{job.name} needs your {result.awaiting}"
        question = question_id_of(run.id, now), result.awaiting
        return Message(Event.QUESTION, subject, result.question or "", None, *ids, *question)
    if result.status != RunStatus.SUCCEEDED:
        text = f"{result.error}\n\nIts prompt was:\n{job.prompt}"
        return Message(Event.ALERT, f"{job.name} could not run", text, None, run.task_id, run.id)
    structured = None if isinstance(result.output, str) else result.output
    return Message(Event.REPORT, job.name, as_text(result.output), structured, *ids)
