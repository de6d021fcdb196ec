"""What became of tasks and runs, in a word and in a sentence."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from uuid import UUID

from django.db.models import F, OuterRef, Q, Subquery, Window
from django.db.models.functions import RowNumber
from django.utils import timezone
from django.utils.html import format_html, format_html_join

from horus.core.cli.terminal import brief
from horus_server.console import formats
from tasks_app.models import Awaiting, Job, Outcome, Run, RunStatus, SkipReason, Task
from tasks_app.spending import usage
from tasks_app.targets.registry import PAID_KINDS

STRIP_LENGTH = 12
ASKING = Q(status=RunStatus.PAUSED, answer__isnull=True)
FAILED = Q(status__in=(RunStatus.FAILED, RunStatus.INTERRUPTED))

WHY_SKIPPED = {
    SkipReason.MISSED: "Horus was down or behind, and the catch-up policy drops missed slots.",
    SkipReason.OVERLAP: "The run before it had not ended.",
    SkipReason.RESCHEDULED: "The schedule's timing was changed before it ran.",
    SkipReason.DISABLED: "The schedule was paused.",
    SkipReason.SUSPENDED: "The schedule was suspended.",
    SkipReason.OWNER_UNAVAILABLE: "The host's login could not vouch for the owner.",
    SkipReason.AWAITING_ANSWER: "An earlier run was waiting for an answer.",
    SkipReason.BUDGET: "A budget was used up.",
}


def run_state(run: Run) -> str:
    if run.status == RunStatus.PAUSED:
        asked = "needs approval" if run.awaiting == Awaiting.APPROVAL else "needs answer"
        return asked if run.answer is None else "answered"
    if run.waiting_for:
        return f"waiting for {run.waiting_for}"
    return "stopping" if run.status == RunStatus.RUNNING and run.cancel_requested else run.status


def task_state(task: Task, latest: Run | None) -> str:
    if task.reason:
        return "skipped"
    return run_state(latest) if latest and task.status in Task.UNFINISHED else task.status


def why_skipped(task: Task) -> str:
    if not task.reason:
        return ""
    why = WHY_SKIPPED[SkipReason(task.reason)]
    if task.budget and task.budget_lifts_at:
        lifts = "lifts" if task.budget_lifts_at > timezone.now() else "lifted"
        why = f"The {task.budget} was used up. It {lifts} on {formats.exact(task.budget_lifts_at)}."
    if task.missed_slots <= 1:
        return why
    return f"{why} {'' if task.missed_slots_exact else 'At least '}{task.missed_slots:,} slots were skipped."


def destination(job: Job) -> str:
    """A delivery's description, but for an event's, which holds its subscription's id."""
    return "To a subscription" if job.subscription_id else job.description


def outcome(run: Run | None) -> str | None:
    if run is None or run.outcome is None:
        return None
    return "Nothing to report" if run.outcome == Outcome.NOTHING else run.get_outcome_display()


def main_text(run: Run) -> Any:
    if run.status == RunStatus.PAUSED:
        return run.question
    if run.outcome == Outcome.NOTHING:
        return outcome(run)
    if run.outcome == Outcome.REPORT and isinstance(run.output, str):
        return first_paragraph(run.output)
    return run.error or run.output


def summary(value: Any) -> str:
    return "" if value is None else brief(value, 110)


def first_paragraph(report: str) -> str:
    """Markdown's first paragraph, without its commonest marks."""
    return report.strip().partition("\n\n")[0].lstrip("# ").replace("**", "")


def describe_runs(runs: Sequence[Any]) -> None:
    """Give each run its `state` and `usage`."""
    costs = usage.by_run([run.pk for run in runs if run.kind in PAID_KINDS])
    for run in runs:
        run.state, run.usage = run_state(run), costs.get(run.pk)


def describe_tasks(tasks: Sequence[Any]) -> None:
    """Give each task its `latest` run, its `state`, a `summary`, and the `cost` of all its attempts."""
    ids = [task.pk for task in tasks]
    newest = Subquery(Run.objects.filter(task=OuterRef("pk")).order_by("-pk").values("pk")[:1])
    latest = Run.objects.filter(pk__in=Task.objects.filter(pk__in=ids).values(latest=newest))
    runs = {run.task_id: run for run in latest.defer("checkpoint")}
    task_of = dict(Run.objects.filter(task__in=ids, kind__in=PAID_KINDS).values_list("pk", "task"))
    costs = defaultdict(list)
    for run_id, used in usage.by_run(task_of).items():
        costs[task_of[run_id]].append(used["cost_usd"])
    for task in tasks:
        task.latest = runs.get(task.pk)
        task.state = task_state(task, task.latest)
        task.summary = why_skipped(task) or summary(task.latest and main_text(task.latest))
        paid = costs[task.pk]
        task.cost = formats.cost(sum(filter(None, paid)), paid.count(None)) if paid else formats.NOTHING


def history_strips(job_ids: Collection[UUID]) -> dict[UUID, str]:
    """Each job's latest tasks as a row of marks, oldest first."""
    rank = Window(RowNumber(), partition_by=F("job"), order_by="-pk")
    recent = Task.objects.filter(job__in=job_ids).annotate(rank=rank).filter(rank__lte=STRIP_LENGTH)
    asking = set(Run.objects.filter(ASKING, job__in=job_ids).values_list("task", flat=True))
    tasks = formats.address(Task)
    marks = defaultdict(list)
    for id, job, status, reason, created_at in recent.order_by("pk").values_list(
        "pk", "job", "status", "reason", "created_at"
    ):
        state = "needs answer" if id in asking else f"skipped ({reason})" if reason else status
        marks[job].append((formats.tone(state), tasks, id, f"{state}, {formats.exact(created_at)}"))
    # The schedule's page lists the same tasks, so a keyboard is spared hundreds of stops here.
    mark = '<a class="h-{0}" href="{1}{2}/change/" title="{3}" aria-label="{3}" tabindex="-1"></a>'
    return {
        job: format_html('<span class="h-strip">{}</span>', format_html_join("", mark, each))
        for job, each in marks.items()
    }
