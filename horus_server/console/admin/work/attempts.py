"""What the pages of a task and of a run share: a timeline, one attempt in full, and the buttons."""

from collections.abc import Iterator
from typing import Any

from django.urls import reverse
from django.utils.html import format_html

from horus.core import clock
from horus.core.money import as_usd
from horus_server.console import formats, outcomes, timeline
from horus_server.console.screens import Button
from tasks_app.models import Conversation, Job, Kind, Origin, Run, Stage, Task, TaskStatus, Usage, WaitingFor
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
    def button(label: str, command: str, style: str) -> Button:
        return Button(label, formats.address(Task, command, task.pk), posts=True, style=style)

    if task.status in Task.UNFINISHED:
        retry_waits = task.runs.filter(stage__in=(Stage.WAITING, Stage.HELD), attempt__gt=1).exists()
        cancel = button("Cancel", "cancel", "danger")
        return [button("Retry now", "retry", "primary"), cancel] if retry_waits else [cancel]
    if task.status == TaskStatus.COMPLETED or task.missed_slots:
        return []
    return [button("Retry", "retry", "primary")]


def with_budgets(cause: str) -> str:
    return format_html("{} {}", cause, formats.anchor(reverse("budgets"), "See the budgets"))


def notices(run: Run | None) -> Iterator[tuple[str, str]]:
    """What holds the run up, and whether it has lost a worker."""
    if run is None:
        return
    if run.waiting_for == WaitingFor.BUDGET:
        yield "busy", with_budgets("Waiting for room under a budget, which calls in flight have reserved.")
    elif run.waiting_for:
        since = formats.relative(run.waiting_since)
        yield "busy", format_html("Waiting for its provider's rate limit, which it met {}.", since)
    elif run.stage == Stage.WAITING:
        yield "busy", format_html("Attempt {} is due {}.", run.attempt, formats.relative(run.due_at))
    elif run.stage == Stage.PARKED and run.kind == Kind.EVENT:
        yield "busy", "Waiting for its subscription to answer earlier events."
    elif run.stage == Stage.PARKED:
        yield "busy", "Waiting for a worker that has its code."
    elif run.stage in (Stage.HELD, Stage.CAPPED):
        yield "busy", f"{run.get_stage_display()}."
    if run.resumes:
        times = formats.counted(run.resumes, "time")
        yield "busy", f"Resumed {times}: it lost its worker, and went on from its last finished step."


def _test_findings(task: Task, run: Run) -> dict[str, str] | None:
    """What the test of an agent found. It is the only trial of a one-off."""
    if not (task.trial and task.job.origin == Origin.ONE_OFF and isinstance(found := run.output, dict)):
        return None
    price = formats.dollars(None)
    if found["input_price"] is not None:
        price = f"{as_usd(found['input_price'])} in, {as_usd(found['output_price'])} out"
    tools = "They work." if found["tools_work"] else f"They failed. {found['why_no_tools']}"
    return {"Answer": found["answer"], "Tools": tools, "Per million tokens": price}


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
    findings = _test_findings(task, run)
    is_told = findings or (messages and run.output == messages[-1].content)
    return context | {
        "findings": findings,
        "run": run,
        "is_live": any(each.status in Task.UNFINISHED for each in (task, *deliveries)),
        "steps": trace_steps(run),
        "calls": Usage.objects.filter(run_id=run.pk).order_by("pk")[:CALLS_SHOWN],
        "conversation": conversation,
        "transcript": messages,
        "output": None if is_told else run.output,
    }
