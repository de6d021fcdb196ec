"""Queues deliveries in the transaction that stores what they tell of: neither comes without the other."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from horus.core.db import bulk
from horus.core.ids import new_id
from horus.core.outbound.rules import mask
from horus.core.redis import wake_beat
from horus.core.text import as_text
from tasks_app import lifecycle
from tasks_app.models import Job, Kind, Origin, Outcome, RunStatus, Trigger
from tasks_app.models.runs import question_id_of
from tasks_app.targets.delivery.messages import Event, Message

ATTEMPTS = 10
TIMEOUT_SECONDS = 60


class Letter(NamedTuple):
    source: Job
    to: str
    message: Message


def post(letters: Sequence[Letter], now: datetime) -> None:
    jobs = [_job(letter, now) for letter in letters]
    tasks = [
        lifecycle.NewTask(job.pk, job.owner_id, job.kind, Trigger.DELIVERY, parent_id=letter.message.task_id)
        for job, letter in zip(jobs, letters, strict=True)
    ]
    bulk.insert(Job, bulk.rows_of(jobs))
    if lifecycle.enqueue(tasks, now):
        wake_beat()


def _job(letter: Letter, now: datetime) -> Job:
    message = letter.message.as_json(letter.source)
    return Job(
        id=new_id(now),
        origin=Origin.DELIVERY,
        owner_id=letter.source.owner_id,
        name=message["subject"][:200],
        description=f"To {mask(letter.to)}",
        kind=Kind.HTTP,
        deliver_to=[letter.to],
        body=message,
        timeout_secs=TIMEOUT_SECONDS,
        max_attempts=ATTEMPTS,
        retry_delay_secs=letter.source.retry_delay_secs,
        created_at=now,
    )


def post_results(ended: Sequence[lifecycle.Ended], now: datetime, **signal: Any) -> None:
    news = [end for end in ended if end.run.delivers and _is_news(end)]
    jobs = Job.objects.in_bulk([end.run.job_id for end in news])
    letters = []
    for end in news:
        job = jobs[end.run.job_id]
        message = _message(end, job, now)
        letters += [Letter(job, to, message) for to in job.deliver_to or ()]
    post(letters, now)


def _is_news(end: lifecycle.Ended) -> bool:
    result = end.result
    if result.status == RunStatus.SUCCEEDED:
        return result.outcome != Outcome.NOTHING and result.output is not None
    return result.status == RunStatus.PAUSED


def _message(end: lifecycle.Ended, job: Job, now: datetime) -> Message:
    run, result = end.run, end.result
    ids = run.task_id, run.id, run.thread_id
    if result.status == RunStatus.PAUSED:
        subject = f"{job.name} needs your {result.awaiting}"
        return Message(
            Event.QUESTION, subject, result.question or "", None, *ids, question_id_of(run.id, now)
        )
    structured = None if isinstance(result.output, str) else result.output
    return Message(Event.REPORT, job.name, as_text(result.output), structured, *ids)
