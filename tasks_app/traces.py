"""A trace is a run seen through its steps."""

from tasks_app.models import Run, RunStatus, Step, StepType


def status_of(run: Run) -> str:
    if run.status in Run.UNFINISHED:
        return "running"
    return "success" if run.status == RunStatus.SUCCEEDED else "error"


def steps_of(run: Run) -> list[Step]:
    steps = list(run.steps.order_by("started_at", "pk"))
    # A callback's one step is derived from its run, which saves a herd a row for each.
    if run.request and run.started_at:
        steps.append(
            Step(
                type=StepType.HTTP,
                name=run.request,
                started_at=run.started_at,
                duration_ms=run.worked_ms,
                output=run.output,
                error=run.error,
            )
        )
    return steps
