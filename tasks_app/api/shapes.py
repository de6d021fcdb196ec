"""How tasks, runs and traces are shown, by the API and by the command line's --json."""

from collections.abc import Iterable
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as fields
from rest_framework.serializers import Serializer

from horus.core.api.paging import first_page
from horus.core.api.shapes import Shape
from tasks_app.models import (
    Awaiting,
    Outcome,
    Run,
    RunStatus,
    SkipReason,
    StepType,
    Task,
    TaskKind,
    TaskStatus,
    Trigger,
    WaitingFor,
)
from tasks_app.spending import usage
from tasks_app.targets.registry import PAID_KINDS, trace_steps


class RunUsageSerializer(Serializer[Any]):
    input_tokens = fields.IntegerField()
    output_tokens = fields.IntegerField()
    cache_read_tokens = fields.IntegerField()
    cache_write_tokens = fields.IntegerField()
    cost_usd = fields.FloatField(allow_null=True)


class RunSerializer(Shape):
    id = fields.UUIDField()
    task_id = fields.UUIDField()
    schedule_id = fields.UUIDField(source="job.schedule_id", allow_null=True)
    attempt = fields.IntegerField()
    status = fields.ChoiceField(RunStatus.values)
    outcome = fields.ChoiceField(Outcome.values, allow_null=True, help_text="Of an agent, or horus.NOTHING.")
    error = fields.CharField(allow_null=True)
    output = fields.JSONField(allow_null=True)
    question = fields.CharField(allow_null=True)
    question_id = fields.UUIDField(allow_null=True, help_text="New at each pause. Send it with the answer.")
    awaiting = fields.ChoiceField(Awaiting.values, allow_null=True)
    waiting_for = fields.ChoiceField(WaitingFor.values, allow_null=True, help_text="Before a model call.")
    resumes = fields.IntegerField(help_text="How often it went on after losing its worker.")
    thread_id = fields.UUIDField(allow_null=True)
    trace_id = fields.UUIDField(allow_null=True)
    slot = fields.DateTimeField(source="task.slot", allow_null=True)
    due_at = fields.DateTimeField()
    started_at = fields.DateTimeField(allow_null=True)
    finished_at = fields.DateTimeField(allow_null=True)
    usage = fields.SerializerMethodField()

    @extend_schema_field(RunUsageSerializer(allow_null=True))
    def get_usage(self, run: Run) -> Any:
        totals = self.context["usage"].get(run.pk)
        return totals and RunUsageSerializer(totals).data


def show_runs(runs: Iterable[Run]) -> list[dict[str, Any]]:
    runs = list(runs)
    totals = usage.by_run([run.pk for run in runs if run.kind in PAID_KINDS])
    return list(RunSerializer(runs, many=True, context={"usage": totals}).data)


def show_run(run: Run) -> dict[str, Any]:
    return show_runs([run])[0]


class TaskSerializer(Shape):
    task_id = fields.UUIDField(source="id")
    title = fields.CharField(source="job.name")
    description = fields.CharField(source="job.description")
    metadata = fields.DictField(source="job.metadata", child=fields.CharField())
    kind = fields.ChoiceField(TaskKind.values)
    status = fields.ChoiceField(TaskStatus.values)
    reason = fields.ChoiceField(SkipReason.values, allow_null=True)
    budget = fields.CharField(allow_null=True, help_text="For the reason `budget`, which one was spent.")
    budget_lifts_at = fields.DateTimeField(allow_null=True, help_text="When that budget's period ends.")
    last_slot = fields.DateTimeField(allow_null=True)
    missed_slots = fields.IntegerField()
    missed_slots_exact = fields.BooleanField()
    trigger = fields.ChoiceField(Trigger.values)
    parent_id = fields.UUIDField(allow_null=True, help_text="The task that a delivery tells of.")
    schedule_id = fields.UUIDField(source="job.schedule_id", allow_null=True)
    slot = fields.DateTimeField(allow_null=True)
    agent_profile_name = fields.CharField(source="job.agent.name", allow_null=True)
    trace_id = fields.UUIDField(allow_null=True)
    created_at = fields.DateTimeField()
    updated_at = fields.DateTimeField()


class TaskWithRunsSerializer(TaskSerializer):
    input = fields.JSONField(allow_null=True)
    runs = fields.SerializerMethodField()

    @extend_schema_field(RunSerializer(many=True))
    def get_runs(self, task: Task) -> Any:
        # They share one job, which a join would load for each.
        runs = task.runs.defer("checkpoint", "answer").prefetch_related("job")
        return show_runs(first_page(runs, 1000))


class StepSerializer(Serializer[Any]):
    type = fields.ChoiceField(StepType.values)
    name = fields.CharField()
    started_at = fields.DateTimeField()
    duration_ms = fields.IntegerField()
    input = fields.JSONField(allow_null=True)
    output = fields.JSONField(allow_null=True)
    error = fields.CharField(allow_null=True)


class TraceSerializer(Shape):
    trace_id = fields.UUIDField(source="id")
    run_id = fields.UUIDField(source="id")
    status = fields.SerializerMethodField()
    started_at = fields.DateTimeField()
    duration_ms = fields.SerializerMethodField(help_text="Working time; null while it is being worked on.")
    error = fields.CharField(allow_null=True)

    @extend_schema_field(fields.ChoiceField(["running", "success", "error"]))
    def get_status(self, run: Run) -> str:
        ended = "success" if run.status == RunStatus.SUCCEEDED else "error"
        return "running" if run.status in Run.UNFINISHED else ended

    def get_duration_ms(self, run: Run) -> int | None:
        return None if run.status == RunStatus.RUNNING else run.worked_ms


class TraceWithStepsSerializer(TraceSerializer):
    steps = fields.SerializerMethodField()

    @extend_schema_field(StepSerializer(many=True))
    def get_steps(self, run: Run) -> Any:
        return StepSerializer(trace_steps(run), many=True).data
