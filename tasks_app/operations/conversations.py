"""What callers may do with conversations: list them, and begin, continue or delete a chat."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet

from horus.accounts import rights
from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import Conflict, PermissionDenied, ValidationError
from horus.core.ids import new_id
from horus.core.inputs import Input, Name, Text
from horus.core.redis import wake_beat
from horus.core.text import one_line
from tasks_app import lifecycle
from tasks_app.models import Agent, Awaiting, Conversation, Job, Kind, Origin, Run, RunStatus, Task, Trigger
from tasks_app.operations import ReplyInput, decisions, get_or_404, runs_for
from tasks_app.targets.agent.target import MAX_PROMPT_CHARACTERS, AgentFields, usable_agent

TITLE_CHARACTERS = 80


class _MessageText(Input):
    message = Text(max_length=MAX_PROMPT_CHARACTERS, trim_whitespace=False)

    def validate_message(self, message: str) -> str:
        if message.isspace():
            raise ValidationError("This field may not be blank.")
        return message


class MessageInput(_MessageText, ReplyInput):
    pass


class ChatInput(_MessageText):
    aliases = AgentFields.aliases

    agent = Name()


def agents_for(actor: Account) -> QuerySet[Agent]:
    active = Agent.objects.only("active", "tenants", "roles").filter(active=True)
    return Agent.objects.filter(pk__in=[agent.pk for agent in active if agent.usable_by(actor)])


def conversations_for(actor: Account) -> QuerySet[Conversation]:
    visible = rights.visible_to(actor, scheduled=Q(source__origin=Origin.SCHEDULE))
    rows = Conversation.objects.filter(visible).select_related("owner", "agent", "source")
    return rows.defer("first_messages", "source__prompt")


def chats_for(actor: Account) -> QuerySet[Conversation]:
    return conversations_for(actor).filter(unattended=False)


def runs_of(conversation: Conversation) -> QuerySet[Run]:
    """Oldest first. They are found through their jobs, because `thread_id` has no index."""
    runs = Run.objects.filter(task__job__in=_job_ids(conversation), thread_id=conversation.pk)
    return runs.select_related("task").defer("checkpoint", "output").order_by("pk")


@transaction.atomic
def begin_chat(actor: Account, data: Mapping[str, Any]) -> Run:
    """Chatting needs the right to use the agent, and none to schedule."""
    fields = ChatInput.check(data)
    conversation = Conversation.objects.create(
        id=new_id(clock.now()),
        owner=actor,
        agent=usable_agent(fields["agent"], actor),
        title=one_line(fields["message"])[:TITLE_CHARACTERS],
    )
    return runs_for(actor).get(pk=_queue_turn(actor, conversation, fields["message"]))


@transaction.atomic
def send_message(actor: Account, id: UUID, data: Mapping[str, Any]) -> Run:
    """Answer the conversation's open question if it has one, or else queue its next turn."""
    # The account's lock orders two first messages, which have no job of their own to lock yet.
    rights.lock(actor)
    conversation = get_or_404(conversations_for(actor), id, "conversation")
    if conversation.owner_id != actor.pk:
        raise PermissionDenied("Only its owner may continue a conversation.")
    fields = MessageInput.check(data)
    message = fields["message"]
    lifecycle.lock_jobs(_job_ids(conversation))
    # It may have been pruned while we waited for the locks.
    conversation = get_or_404(conversations_for(actor), id, "conversation")
    unfinished = runs_of(conversation).filter(status__in=Run.UNFINISHED).first()
    decisions.require_same_question(unfinished, fields)
    run_id = _answer(actor, unfinished, message) if unfinished else _queue_turn(actor, conversation, message)
    return runs_for(actor).get(pk=run_id)


@transaction.atomic
def delete_chat(actor: Account, id: UUID) -> None:
    """With its turns, their traces, and the events about them that were sent. A turn under way stops."""
    rights.lock(actor)
    chat = get_or_404(conversations_for(actor), id, "conversation")
    if chat.owner_id != actor.pk:
        raise PermissionDenied("Only its owner may delete a conversation.")
    if chat.unattended:
        raise Conflict("It is not a chat. It is deleted with the schedule or the one-off that began it.")
    events = Task.objects.filter(parent_id__in=Task.objects.filter(job__conversation=chat).values("pk"))
    sent = events.exclude(status__in=Task.UNFINISHED).values_list("job", flat=True)
    lifecycle.delete_jobs([*_job_ids(chat), *sent])
    chat.delete()


def _job_ids(conversation: Conversation) -> list[UUID]:
    own = Job.objects.filter(conversation=conversation).values_list("pk", flat=True)
    return [*own, *filter(None, [conversation.source_id])]


def _answer(actor: Account, run: Run, message: str) -> UUID:
    if run.status != RunStatus.PAUSED or run.answer is not None:
        raise Conflict("A turn is under way: wait for the agent to finish.")
    if run.awaiting == Awaiting.APPROVAL:
        raise Conflict("A tool call waits for approval: approve or deny it first.")
    decisions.decide(actor, run, {"answer": message})
    return run.pk


def _queue_turn(owner: Account, conversation: Conversation, message: str) -> UUID:
    agent = conversation.agent
    if agent is None:
        raise Conflict("The conversation's agent was deleted.")
    if not agent.usable_by(owner):
        raise PermissionDenied(f"The account {owner.name} may no longer use the agent {agent.name}.")
    now = clock.now()
    job, _ = Job.objects.get_or_create(
        conversation=conversation,
        defaults={
            "id": new_id(now),
            "origin": Origin.CONVERSATION,
            "owner": owner,
            "name": conversation.title,
            "kind": Kind.AGENT,
            "agent": agent,
            "max_attempts": 1,
        },
    )
    turn = lifecycle.NewTask(
        job.pk, owner.pk, job.kind, Trigger.CHAT, message=message, thread_id=conversation.pk
    )
    wake_beat()
    return lifecycle.enqueue([turn], now)[0]
