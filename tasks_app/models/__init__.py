from tasks_app.models.agents import Agent, Conversation
from tasks_app.models.jobs import Job, Kind, Origin
from tasks_app.models.processes import Process, Role
from tasks_app.models.runs import ACTIVE, Awaiting, Run, RunStatus, Stage
from tasks_app.models.tasks import SkipReason, Task, TaskStatus, Trigger
from tasks_app.models.traces import Step, StepType, Usage

__all__ = [
    "ACTIVE",
    "Agent",
    "Awaiting",
    "Conversation",
    "Job",
    "Kind",
    "Origin",
    "Process",
    "Role",
    "Run",
    "RunStatus",
    "SkipReason",
    "Stage",
    "Step",
    "StepType",
    "Task",
    "TaskStatus",
    "Trigger",
    "Usage",
]
