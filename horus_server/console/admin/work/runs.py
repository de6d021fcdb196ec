from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest

from horus_server.console import formats, outcomes
from horus_server.console.admin.work import attempts
from horus_server.console.lists import States
from horus_server.console.screens import Button, Screen, actor
from tasks_app import operations
from tasks_app.models import Origin, Process, Run, RunStatus, Step


class RunStates(States):
    states = {
        "queued": Q(status=RunStatus.QUEUED),
        "running": Q(status=RunStatus.RUNNING),
        "asking": outcomes.ASKING,
        "succeeded": Q(status=RunStatus.SUCCEEDED),
        "failed": outcomes.FAILED,
        "cancelled": Q(status=RunStatus.CANCELLED),
    }


@admin.register(Run)
class RunAdmin(Screen):
    list_display = ("title", "state", "started", "worked", "cost", "result")
    list_filter = (RunStates, "kind")
    list_select_related = ("job",)
    search_fields = ("job__name",)
    search_help_text = "Search by name or id"
    commands = ("answer",)
    page_template = "console/attempts.html"
    when_empty = "A run is one attempt at a task. Open Schedules and press Run now to make one."

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return Run.objects.defer("checkpoint").order_by("-pk")

    def prepare(self, rows: Sequence[Any]) -> None:
        outcomes.describe_runs(rows)

    def heading(self, run: Run) -> str:
        return f"{run.job.name}, attempt {run.attempt}"

    @admin.display(description="Run")
    def title(self, run: Run) -> str:
        kind = "Delivery" if run.job.origin == Origin.DELIVERY else run.get_kind_display()
        return formats.stacked(run.job.name, f"{kind} · attempt {run.attempt}")

    def state(self, run: Any) -> str:
        return formats.badge(run.state)

    def started(self, run: Run) -> str:
        return formats.relative(run.started_at)

    def worked(self, run: Run) -> str | None:
        return formats.span(run.worked_ms / 1000) if run.worked_ms else None

    def cost(self, run: Any) -> str:
        return formats.dollars(run.usage["cost_usd"]) if run.usage else formats.NOTHING

    def result(self, run: Run) -> str:
        return formats.muted(
            run.get_stage_display() if run.stage else outcomes.summary(outcomes.main_text(run))
        )

    def notices(self, run: Run) -> Iterable[tuple[str, str]]:
        return attempts.notices(run)

    def facts(self, run: Any) -> Mapping[str, Any]:
        worker = Process.objects.filter(pk=run.lease).first()
        return {
            "State": self.state(run),
            "Outcome": outcomes.outcome(run),
            "Waited for providers": formats.span(waited / 1000) if (waited := run.provider_wait_ms) else None,
            "Task": formats.link(run.task, run.job.name),
            "From": attempts.source(run.job),
            "Due": formats.dated(run.due_at),
            "Started": formats.dated(run.started_at),
            "Finished": formats.dated(run.finished_at),
            "Worker": worker and formats.link(worker),
            "Cost": self.cost(run),
        }

    def details(self, request: HttpRequest, run: Run) -> Mapping[str, Any]:
        return attempts.details(run.task, run)

    def buttons(self, run: Run) -> list[Button]:
        return attempts.task_buttons(run.task)

    def answer(self, request: HttpRequest, run: Run) -> str:
        text = request.POST.get("text", "").replace("\r\n", "\n")
        verdict = request.POST.get("verdict")
        reply = {"approve": verdict == "approve", "reason": text} if verdict else {"answer": text}
        operations.answer_run(
            actor(request), run.pk, {**reply, "question_id": request.POST.get("question_id")}
        )
        return f"Sent your answer to {run.job.name}."


@admin.register(Step)
class StepAdmin(Screen):
    list_display = ("step", "type", "of", "started", "took", "problem")
    list_filter = ("type",)
    list_select_related = ("run__job",)
    when_empty = "Steps appear when an agent calls a model or a tool, or a handler logs a line."

    def heading(self, step: Step) -> str:
        return outcomes.summary(step.name)

    def step(self, step: Step) -> str:
        return self.heading(step)

    @admin.display(description="Run")
    def of(self, step: Step) -> str:
        return formats.link(step.run, step.run.job.name)

    def started(self, step: Step) -> str:
        return formats.relative(step.started_at)

    def took(self, step: Step) -> str:
        return formats.span(step.duration_ms / 1000)

    @admin.display(description="Error")
    def problem(self, step: Step) -> str:
        return formats.muted(outcomes.summary(step.error))

    def facts(self, step: Step) -> Mapping[str, Any]:
        return {
            "Run": self.of(step),
            "Type": step.get_type_display(),
            "Started": formats.dated(step.started_at),
            "Took": self.took(step),
        }

    def texts(self, step: Step) -> Mapping[str, Any]:
        return {"Name": step.name, "Input": step.input, "Output": step.output, "Error": step.error}
