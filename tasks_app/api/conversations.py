"""The routes for conversations."""

from typing import Any, get_args
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers as fields
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from horus.accounts import owners
from horus.accounts.authentication import caller
from horus.accounts.models import Account
from horus.core.api.markdown import to_page_html
from horus.core.api.paging import page, page_schema, query_of
from tasks_app.api.shapes import RunSerializer, show_run
from tasks_app.models import Awaiting, Conversation, Trigger
from tasks_app.operations import conversations, decisions, get_or_404
from tasks_app.targets.agent import transcript


class ConversationSerializer(Serializer[Any]):
    id = fields.UUIDField(help_text="The `thread_id` of its runs.")
    title = fields.CharField()
    agent = fields.CharField(source="agent.name", allow_null=True)
    owner = fields.CharField(source="owner.name")
    unattended = fields.BooleanField(help_text="Begun by a schedule or a one-off, not in a chat.")
    schedule_id = fields.UUIDField(source="source.schedule_id", allow_null=True)
    created_at = fields.DateTimeField()
    updated_at = fields.DateTimeField()


class DecisionSerializer(Serializer[Any]):
    question_id = fields.UUIDField()
    verdict = fields.ChoiceField(list(decisions.VERDICTS.values()))
    by = fields.CharField(help_text="The account's name at the time.")
    at = fields.DateTimeField()
    reason = fields.CharField(allow_null=True)


class MessageSerializer(Serializer[Any]):
    role = fields.ChoiceField(get_args(transcript.Role))
    content = fields.CharField(allow_blank=True)
    tool = fields.CharField(allow_null=True, help_text="The tool that is called, or that answers.")
    arguments = fields.JSONField(allow_null=True, help_text="Of a tool call.")
    decision = DecisionSerializer(allow_null=True, help_text="Of a tool call that waited for a person.")
    created_at = fields.DateTimeField(allow_null=True)
    html = fields.CharField(required=False, help_text="The assistant's text as safe HTML, with `?html=true`.")
    question_html = fields.CharField(required=False, help_text="The same for the question of an `ask_human`.")


class TranscriptQuery(Serializer[Any]):
    html = fields.BooleanField(default=False, help_text="Also render the assistant's Markdown.")


class TranscriptSerializer(ConversationSerializer):
    messages = MessageSerializer(many=True)
    question = fields.CharField(allow_null=True, help_text="What a paused run waits for.")
    question_html = fields.CharField(required=False, help_text="With `?html=true`, if it awaits an answer.")
    question_id = fields.UUIDField(allow_null=True, help_text="Send it with the answer.")
    awaiting = fields.ChoiceField(Awaiting.values, allow_null=True)
    run_id = fields.UUIDField(allow_null=True, help_text="The run of its latest turn.")


def show_conversation(conversation: Conversation, viewer: Account) -> dict[str, Any]:
    """In the shape of `TranscriptSerializer`."""
    runs = list(conversations.runs_of(conversation))
    # Read after the runs, so that a run that has ended is never shown without its messages.
    current = Conversation.objects.filter(pk=conversation.pk).first()
    stored = current.messages if current else []
    if viewer.is_operator or viewer.pk == conversation.owner_id:
        messages = transcript.messages_of(stored, runs)
    else:
        messages = transcript.scheduled_messages_of(stored, runs)
        runs = [run for run in runs if run.task.trigger != Trigger.CHAT]
    paused = transcript.open_question(runs)
    return {
        **ConversationSerializer(conversation).data,
        "messages": MessageSerializer(messages, many=True).data,
        "question": paused and paused.question,
        "question_id": paused and paused.question_id,
        "awaiting": paused and paused.awaiting,
        "run_id": runs[-1].pk if runs else None,
    }


def _add_html(shown: dict[str, Any]) -> None:
    # A call that awaits approval is not Markdown, and must be read exactly.
    if shown["awaiting"] == Awaiting.ANSWER:
        shown["question_html"] = to_page_html(shown["question"] or "")
    for message in shown["messages"]:
        if message["role"] == "assistant" and message["content"]:
            message["html"] = to_page_html(message["content"])
        match message:
            case {"tool": "ask_human", "arguments": {"question": str(question)}}:
                message["question_html"] = to_page_html(question)


class ConversationList(APIView):
    @page_schema("conversations_list", "conversations", ConversationSerializer)
    def get(self, request: Request) -> Response:
        """Chats. The conversation of a scheduled run is left out, and opens by the run's `thread_id`."""
        found, following = page(request, conversations.chats_for(caller(request)))
        return Response({"conversations": ConversationSerializer(found, many=True).data, "next": following})

    @extend_schema(request=conversations.ChatInput, responses={201: RunSerializer})
    def post(self, request: Request) -> Response:
        """Begin a chat. The run's `thread_id` is the conversation's id."""
        owners.enrol(caller(request), request._request)
        return Response(show_run(conversations.begin_chat(caller(request), request.data)), status=201)


class ConversationDetail(APIView):
    @extend_schema(parameters=[TranscriptQuery], responses=TranscriptSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        visible = conversations.conversations_for(caller(request))
        shown = show_conversation(get_or_404(visible, id, "conversation"), caller(request))
        if query_of(request, TranscriptQuery)["html"]:
            _add_html(shown)
        return Response(shown)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        """Delete one of the caller's own chats, with its turns and their traces. Usage stays."""
        conversations.delete_chat(caller(request), id)
        return Response(status=204)


class ConversationMessages(APIView):
    @extend_schema(request=conversations.MessageInput, responses={201: RunSerializer})
    def post(self, request: Request, id: UUID) -> Response:
        """Send the next message, or answer the open question. During a turn or an approval: 409."""
        owners.enrol(caller(request), request._request)
        return Response(show_run(conversations.send_message(caller(request), id, request.data)), status=201)
