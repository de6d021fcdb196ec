from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from horus.core.errors import Conflict
from horus_server.console import formats, outcomes, selections
from horus_server.console.admin.work import attempts
from horus_server.console.lists import States
from horus_server.console.screens import Button, Screen, actor
from tasks_app import operations
from tasks_app.management.display import zone_of
from tasks_app.metadata import as_lines
from tasks_app.models import Job, Origin, Subscription, Task, TaskKind, TaskStatus
from tasks_app.targets.handler.built_in import shell_env

_HAS_ENDED = ~Q(status__in=Task.UNFINISHED), "Ended already."


class TaskStates(States):
    states = {
        "pending": Q(status=TaskStatus.PENDING),
        "running": Q(status=TaskStatus.RUNNING),
        "completed": Q(status=TaskStatus.COMPLETED),
        "error": Q(status=TaskStatus.ERROR),
        "cancelled": Q(status=TaskStatus.CANCELLED, reason__isnull=True),
        "skipped": Q(reason__isnull=False),
    }


@admin.register(Task)
class TaskAdmin(Screen):
    list_display = ("title", "state", "created", "attempts", "cost", "result")
    list_filter = (TaskStates, "kind", "trigger")
    list_select_related = ("job__owner",)
    search_fields = ("job__name",)
    search_help_text = "Search by name or id"
    linked_lookups = ("job__subscription_id",)
    actions = ("cancel_selected", "retry_selected")
    commands = ("cancel", "retry")
    deletion_warning = "Its runs and their traces go with it. What it cost stays in the usage records."
    page_template = "console/attempts.html"
    when_empty = "A task appears when a schedule fires. Open Schedules and press Run now to make one."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Task]:
        return Task.objects.defer("input_json", "message").order_by("-pk")

    def prepare(self, rows: Sequence[Any]) -> None:
        outcomes.describe_tasks(rows)

    def heading(self, task: Task) -> str:
        return task.job.name

    @admin.display(description="Task")
    def title(self, task: Task) -> str:
        how = outcomes.destination(task.job) if task.kind == TaskKind.DELIVERY else task.get_trigger_display()
        return formats.stacked(task.job.name, f"{task.get_kind_display()} · {how} · {task.job.owner.name}")

    def state(self, task: Any) -> str:
        return formats.badge(task.state)

    def created(self, task: Task) -> str:
        return formats.relative(task.created_at)

    def attempts(self, task: Any) -> int | None:
        return task.latest.attempt if task.latest else None

    def cost(self, task: Any) -> Any:
        return task.cost

    def result(self, task: Any) -> str:
        return formats.muted(task.summary)

    def notices(self, task: Any) -> Iterable[tuple[str, str]]:
        if why := outcomes.why_skipped(task):
            return [("ask", attempts.with_budgets(why) if task.budget else why)]
        return attempts.notices(task.latest)

    def facts(self, task: Any) -> Mapping[str, Any]:
        zone = zone_of(task.job)
        return {
            "State": self.state(task),
            "Outcome": outcomes.outcome(task.latest),
            "From": attempts.source(task.job),
            "Delivers the result of": task.parent_id
            and formats.anchor(formats.address(Task, "change", task.parent_id), "its task"),
            "Owner": formats.link(task.job.owner),
            "Kind": task.get_kind_display(),
            "Trigger": task.get_trigger_display(),
            "Trial": "It sends nothing, and leaves memory alone." if task.trial else None,
            "Slot": task.slot and formats.exact(task.slot, zone),
            "Last skipped slot": formats.exact(task.last_slot, zone) if task.missed_slots > 1 else None,
            "Created": formats.dated(task.created_at),
            "Cost": self.cost(task),
            "Subscription": task.job.subscription_id
            and formats.anchor(formats.address(Subscription, "change", task.job.subscription_id), "Open it"),
            "Description": outcomes.destination(task.job),
            "Metadata": as_lines(task.job.metadata),
        }

    def texts(self, task: Task) -> Mapping[str, Any]:
        job = task.job
        if job.origin == Origin.DELIVERY and job.body:
            return {"Event": job.body} if job.subscription_id else {"Message": job.body["text"]}
        # A schedule's may have been edited since, and are on its own page.
        return (
            {"Prompt": job.prompt, "Body": job.body, "Payload": shell_env.masked(job.handler, job.payload)}
            if job.origin == Origin.ONE_OFF
            else {}
        )

    def details(self, request: HttpRequest, task: Task) -> Mapping[str, Any]:
        return attempts.details(task)

    def buttons(self, task: Task) -> list[Button]:
        return attempts.task_buttons(task) + ([] if task.status in Task.UNFINISHED else super().buttons(task))

    def cancel(self, request: HttpRequest, task: Task) -> str:
        if task.status not in Task.UNFINISHED:
            raise Conflict(f"{task.job.name} has ended already.")
        stopping = operations.cancel_task(actor(request), task.pk).status in Task.UNFINISHED
        return f"Asked {task.job.name} to stop." if stopping else f"Cancelled {task.job.name}."

    def retry(self, request: HttpRequest, task: Task) -> HttpResponse:
        operations.retry_task(actor(request), task.pk)
        self.message_user(request, f"Queued another attempt at {task.job.name}.", "success")
        return redirect(self.address("change", task))

    def remove(self, request: HttpRequest, task: Task) -> None:
        operations.delete_task(actor(request), task.pk)

    @admin.action(description="Cancel")
    def cancel_selected(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        selections.apply(request, tasks, "Cancelled", operations.cancel_task, _HAS_ENDED)

    @admin.action(description="Retry")
    def retry_selected(self, request: HttpRequest, tasks: QuerySet[Task]) -> None:
        selections.apply(request, tasks, "Retried", operations.retry_task)


@admin.register(Job)
class JobAdmin(Screen):
    """Users meet a job only as its schedule, task or conversation, so no menu leads here."""

    list_display = ("name", "origin", "kind", "owner")
    list_select_related = ("owner",)
    when_empty = "Create a schedule first."

    def has_module_permission(self, request: HttpRequest) -> bool:
        return False

    def facts(self, job: Job) -> Mapping[str, Any]:
        return {
            "Origin": attempts.source(job) or job.get_origin_display(),
            "Kind": job.get_kind_display(),
            "Owner": formats.link(job.owner),
            "Tasks": formats.anchor(formats.address(Task, job=job.pk), "All its tasks"),
        }
