from collections.abc import Mapping
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from horus_server.console import formats, outcomes
from horus_server.console.admin.work import attempts
from horus_server.console.lists import States
from horus_server.console.screens import Screen
from tasks_app.models import Conversation, Report, Run
from tasks_app.operations import conversations
from tasks_app.targets.agent import transcript


class ConversationStates(States):
    states = {"unattended": Q(unattended=True), "chats": Q(unattended=False)}


@admin.register(Conversation)
class ConversationAdmin(Screen):
    list_display = ("title", "agent", "owner", "updated")
    list_filter = (ConversationStates,)
    list_select_related = ("agent", "owner")
    search_fields = ("title",)
    search_help_text = "Search by title or id"
    page_template = "console/conversation.html"
    when_empty = "Each run of an agent leaves a conversation. Add an agent, then give it a schedule."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Conversation]:
        return Conversation.objects.defer("first_messages").order_by("-pk")

    def updated(self, conversation: Conversation) -> str:
        return formats.relative(conversation.updated_at)

    def facts(self, conversation: Conversation) -> Mapping[str, Any]:
        return {
            "Agent": formats.link(conversation.agent) if conversation.agent else "Deleted",
            "Owner": formats.link(conversation.owner),
            "From": conversation.source and attempts.source(conversation.source),
            "Begun": formats.dated(conversation.created_at),
        }

    def details(self, request: HttpRequest, conversation: Conversation) -> Mapping[str, Any]:
        runs = list(conversations.runs_of(conversation))
        outcomes.describe_runs(runs)
        return {
            "runs": runs,
            "is_live": any(run.status in Run.UNFINISHED for run in runs),
            "run": transcript.open_question(runs),
            "transcript": transcript.messages_of(conversation.messages, runs),
        }


@admin.register(Report)
class ReportAdmin(Screen):
    list_display = ("written", "schedule", "report")
    list_select_related = ("job__schedule",)
    page_template = "console/report.html"
    when_empty = "Set Remember on an agent's schedule, and its latest reports are kept here."

    def heading(self, report: Report) -> str:
        return report.job.name

    def written(self, report: Report) -> str | None:
        return formats.dated(report.created_at)

    def schedule(self, report: Report) -> str | None:
        return attempts.source(report.job)

    def report(self, report: Report) -> str:
        return formats.muted(outcomes.summary(outcomes.first_paragraph(report.text)))

    def facts(self, report: Report) -> Mapping[str, Any]:
        return {"Schedule": self.schedule(report), "Written": self.written(report)}
