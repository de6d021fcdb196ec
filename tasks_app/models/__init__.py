import horus.core.db.lookups  # noqa: F401 - registers `among`
from tasks_app.models.agents import Agent, Report, Sighting
from tasks_app.models.channels import Channel
from tasks_app.models.conversations import Conversation, ConversationMessage
from tasks_app.models.jobs import AnswerLinks, Job, JobState, Kind, Origin
from tasks_app.models.processes import Process, Publication, Role
from tasks_app.models.runs import ACTIVE, Awaiting, Outcome, Run, RunStatus, Stage, WaitingFor
from tasks_app.models.secrets import Secret
from tasks_app.models.subscriptions import EventType, SentEvent, Subscription
from tasks_app.models.tasks import (
    AUTOMATIC_TRIGGERS,
    NEVER_DROPPED,
    SkipReason,
    Task,
    TaskKind,
    TaskStatus,
    Trigger,
)
from tasks_app.models.traces import RecordedCall, Reservation, Step, StepType, Total, Usage

__all__ = [
    "ACTIVE",
    "AUTOMATIC_TRIGGERS",
    "NEVER_DROPPED",
    "Agent",
    "AnswerLinks",
    "Awaiting",
    "Channel",
    "Conversation",
    "ConversationMessage",
    "EventType",
    "Job",
    "JobState",
    "Kind",
    "Origin",
    "Outcome",
    "Process",
    "Publication",
    "RecordedCall",
    "Report",
    "Reservation",
    "Role",
    "Run",
    "RunStatus",
    "Secret",
    "SentEvent",
    "Sighting",
    "SkipReason",
    "Stage",
    "Step",
    "StepType",
    "Subscription",
    "Task",
    "TaskKind",
    "TaskStatus",
    "Total",
    "Trigger",
    "Usage",
    "WaitingFor",
]
