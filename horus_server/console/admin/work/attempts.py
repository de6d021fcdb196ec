"""What the pages of a task and of a run share: a timeline, one attempt in full, and the buttons."""

from typing import Any

from horus.core import clock
from horus_server.console import formats, outcomes, timeline
from horus_server.console.screens import Button
from tasks_app.models import Conversation, Job, Origin, Run, Task, TaskStatus, Usage
from tasks_app.operations import conversations
from tasks_app.targets.agent import transcript
from tasks_app.targets.registry import trace_steps

ATTEMPTS_SHOWN = 20
CALLS_SHOWN = 200
DELIVERIES_SHOWN = 50


def source(job: Job) -> str | None:
    """A link to the schedule or the conversation that a task comes from."""
    if job.origin == Origin.SCHEDULE:
        return formats.link(job.schedule, job.name)
    if job.conversation_id:
        return formats.anchor(formats.address(Conversation, "change", job.conversation_id), job.name)
    return None


def task_buttons(task: Task) -> list[Button]:
    if task.status in Task.UNFINISHED:
        return [Button("Cancel", formats.address(Task, "cancel", task.pk), posts=True, style="danger")]
    if task.status == TaskStatus.COMPLETED or task.missed_slots:
        return []
    return [Button("Retry", formats.address(Task, "retry", task.pk), posts=True, style="primary")]


def _transcript(conversation: Conversation) -> list[transcript.Message]:
    return transcript.messages_of(conversation.messages, list(conversations.runs_of(conversation)))


def details(task: Task, shown: Run | None = None) -> dict[str, Any]:
    """The latest attempts, with `shown` in full, or else the last."""
    runs = list(task.runs.defer("checkpoint").order_by("-pk")[: ATTEMPTS_SHOWN + 1])[::-1]
    began = task.created_at
    if len(runs) > ATTEMPTS_SHOWN:
        began = runs.pop(0).finished_at or began
    outcomes.describe_runs(runs)
    deliveries = list(
        Task.objects.filter(parent_id=task.pk).select_related("job").order_by("pk")[:DELIVERIES_SHOWN]
    )
    outcomes.describe_tasks(deliveries)
    context = {"lanes": timeline.lanes(runs, began, clock.now()), "task": task, "deliveries": deliveries}
    run = shown or (runs[-1] if runs else None)
    if run is None:
        return context
    conversation = Conversation.objects.filter(pk=run.thread_id).first() if run.thread_id else None
    messages = _transcript(conversation) if conversation else []
    return context | {
        "run": run,
        "is_live": any(each.status in Task.UNFINISHED for each in (task, *deliveries)),
        "steps": trace_steps(run),
        "calls": Usage.objects.filter(run_id=run.pk).order_by("pk")[:CALLS_SHOWN],
        "conversation": conversation,
        "transcript": messages,
        "output": None if messages and run.output == messages[-1].content else run.output,
    }
