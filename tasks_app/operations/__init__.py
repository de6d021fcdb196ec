"""What callers may do with tasks and runs: the one way in for the API, the command line and the admin."""

import time
from collections.abc import Mapping
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.db.models import Model, Q, QuerySet
from rest_framework.serializers import UUIDField

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import Conflict, PermissionDenied, ValidationError, or_not_found
from horus.core.ids import new_id
from horus.core.inputs import Flag, Input, Moment, Name, Text
from horus.core.redis import wake_beat
from tasks_app import lifecycle
from tasks_app.models import ACTIVE, Awaiting, Job, Origin, Run, RunStatus, Task, TaskStatus, Trigger
from tasks_app.operations import decisions
from tasks_app.targets.agent.target import MAX_PROMPT_CHARACTERS
from tasks_app.targets.delivery.answer_links import Invitation
from tasks_app.targets.inputs import TargetInput, apply_target

M = TypeVar("M", bound=Model)

# A worker that has not stopped a run by then is taken to be dead or frozen.
STOPPING_SECONDS = 5

_SCHEDULED = Q(job__origin=Origin.SCHEDULE)


class OneOffInput(TargetInput):
    title = Name(required=False)
    description = Text(required=False, allow_blank=True, max_length=10_000)
    run_at = Moment(required=False, allow_null=True, help_text="At once, if left out or in the past.")


class ReplyInput(Input):
    question_id = UUIDField(
        required=False,
        allow_null=True,
        help_text="The question that the sender saw, or null for none. 409 if that has changed.",
    )


class AnswerInput(ReplyInput):
    answer = Text(required=False, max_length=MAX_PROMPT_CHARACTERS)
    approve = Flag(required=False)
    reason = Text(required=False, allow_blank=True, allow_null=True, max_length=10_000)

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if ("answer" in fields) == ("approve" in fields) or ("answer" in fields and fields.get("reason")):
            raise ValidationError("Give either answer, or approve with an optional reason.")
        return fields


def _visible_to(actor: Account) -> Q:
    visible = rights.visible_to(actor, scheduled=_SCHEDULED)
    if actor.is_operator:
        return visible
    # Whom an event is about may not read or cancel its delivery to somebody else.
    own = actor.subscriptions.values("pk")
    return visible & (Q(job__subscription_id=None) | Q(job__subscription_id__in=own))


def tasks_for(actor: Account) -> QuerySet[Task]:
    visible = Task.objects.filter(_visible_to(actor))
    return visible.select_related("job__agent").defer(
        "job__prompt", "job__payload", "job__body", "message", "input_json"
    )


def runs_for(actor: Account) -> QuerySet[Run]:
    visible = Run.objects.filter(_visible_to(actor))
    return visible.select_related("task", "job").defer(
        "job__prompt", "job__payload", "job__body", "checkpoint", "task__input_json"
    )


def traces_for(actor: Account) -> QuerySet[Run]:
    return runs_for(actor).filter(started_at__isnull=False)


def get_or_404(rows: QuerySet[M], id: UUID, noun: str) -> M:
    """What belongs to someone else is as absent as what does not exist."""
    return or_not_found(rows.filter(pk=id).first(), f"There is no such {noun}. It may have been deleted.")


def create_one_off(actor: Account, data: Mapping[str, Any], idempotency_key: str | None = None) -> Task:
    rights.require_scheduling(actor)
    fields = OneOffInput.check(data)
    if idempotency_key is not None and not (
        0 < len(idempotency_key) <= 255 and idempotency_key.isprintable()
    ):
        raise ValidationError({"Idempotency-Key": "Use 1 to 255 printable characters."})
    with transaction.atomic():
        rights.lock(actor)
        job = idempotency_key and Job.objects.filter(owner=actor, idempotency_key=idempotency_key).first()
        job = job or _enqueue_one_off(actor, fields, idempotency_key)
        return tasks_for(actor).get(job=job)


@transaction.atomic
def try_agent(operator: Account, agent: str) -> Run:
    """Queue the one small call of `horus agent test`."""
    fields = {"title": f"Test of {agent}", "agent": agent, "prompt": "Say hello in one short sentence."}
    return _enqueue_one_off(operator, fields, trial=True).runs.get()


def _enqueue_one_off(
    actor: Account, fields: Mapping[str, Any], idempotency_key: str | None = None, *, trial: bool = False
) -> Job:
    now = clock.now()
    job = Job(id=new_id(now), origin=Origin.ONE_OFF, owner=actor, idempotency_key=idempotency_key)
    apply_target(job, fields, long_timeouts=actor.is_operator)
    job.name = fields.get("title") or fields.get("agent") or job.handler or job.get_kind_display()
    job.description = fields.get("description", "")
    if (limit := rights.limit_of(actor)) is not None:
        one_offs = Run.objects.filter(owner=actor, task__trigger=Trigger.API)
        if one_offs.filter(ACTIVE).count() + one_offs.filter(status=RunStatus.PAUSED).count() >= limit:
            raise ValidationError(
                f"The account {actor.name} may have at most {limit} unfinished one-off tasks."
            )
    job.save(force_insert=True)
    new = lifecycle.NewTask(job.pk, actor.pk, job.kind, Trigger.API, due_at=fields.get("run_at"), trial=trial)
    lifecycle.enqueue([new], now)
    wake_beat()
    return job


def cancel_task(actor: Account, task_id: UUID) -> Task:
    task = get_or_404(tasks_for(actor), task_id, "task")
    cancelled = lifecycle.cancel(task.runs.all())
    task = get_or_404(tasks_for(actor), task_id, "task")
    if not cancelled and task.status != TaskStatus.CANCELLED:
        raise Conflict(f"The task has already ended: it is {task.status}.")
    return task


def retry_task(actor: Account, task_id: UUID) -> Run:
    task = get_or_404(tasks_for(actor), task_id, "task")
    rights.require_scheduling(actor)
    return runs_for(actor).get(pk=lifecycle.retry(task))


def delete_task(actor: Account, task_id: UUID) -> None:
    task = get_or_404(tasks_for(actor), task_id, "task")
    if task.job.origin == Origin.SCHEDULE:
        # Deleting frees the schedule, whose next run must not begin beside this one's work.
        lifecycle.cancel(task.runs.all())
        until = time.monotonic() + STOPPING_SECONDS
        while task.runs.filter(status=RunStatus.RUNNING).exists() and time.monotonic() < until:
            time.sleep(0.05)
    lifecycle.delete_task(task)


def answer_run(actor: Account, run_id: UUID, data: Mapping[str, Any]) -> Run:
    run = get_or_404(runs_for(actor), run_id, "run")
    if run.owner_id != actor.pk and not actor.is_operator:
        raise PermissionDenied("Only the run's owner or an operator may answer it.")
    reply = AnswerInput.check(data)
    decisions.require_same_question(run, reply)
    if run.awaiting == Awaiting.APPROVAL and "approve" not in reply:
        raise Conflict("The run waits for an approval: give approve, true or false.")
    if run.awaiting == Awaiting.ANSWER and "answer" not in reply:
        raise Conflict("The run waits for an answer to its question: give answer.")
    decisions.decide(actor, run, reply)
    return get_or_404(runs_for(actor), run_id, "run")


def answer_by_link(invitation: Invitation, data: Mapping[str, Any]) -> None:
    run, reply = invitation.run, AnswerInput.check(data)
    if invitation.was_emailed:
        decisions.decide(run.job.owner, run, reply, "from the emailed link")
    else:
        decisions.decide(None, run, reply)
