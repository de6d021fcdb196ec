"""Tasks, runs and traces for a person to read. Runs and traces arrive in the API's shapes."""

from collections.abc import Iterable, Mapping
from datetime import UTC, tzinfo
from textwrap import indent
from typing import Any

from horus.core.cli.terminal import brief, details, duration, table, when
from horus.core.money import as_usd
from tasks_app.metadata import as_lines
from tasks_app.models import Awaiting, Job, Outcome, RunStatus, Task

Shape = Mapping[str, Any]

RUN_HEADINGS = ("time", "status", "attempt", "tokens in/out", "cost", "id", "result")


def zone_of(job: Job) -> tzinfo:
    """The zone of the job's schedule. A schedule whose zone is broken must still be shown."""
    schedule = getattr(job, "schedule", None)
    try:
        return schedule.clock.zone if schedule else UTC
    except ValueError:
        return UTC


def run_cells(run: Shape, zone: tzinfo) -> tuple[Any, ...]:
    time = when(run["started_at"] or run["due_at"], zone)
    return time, run["status"], run["attempt"], *_spending(run["usage"]), run["id"], brief(_result(run))


def _spending(usage: Shape | None) -> tuple[str | None, str | None]:
    """Tokens and cost."""
    if not usage:
        return None, None
    cost = "unknown" if usage["cost_usd"] is None else f"${usage['cost_usd']:.6f}"
    return f"{usage['input_tokens']}/{usage['output_tokens']}", cost


def skip_cells(task: Task, zone: tzinfo) -> tuple[Any, ...]:
    return when(task.slot, zone), "skipped", None, None, None, task.id, _skipped(task, zone)


def _result(run: Shape) -> Any:
    if run["outcome"] == Outcome.NOTHING:
        return "(nothing to report)"
    if run["waiting_for"]:
        return f"(waiting for the {run['waiting_for']})"
    return run["question"] if run["status"] == RunStatus.PAUSED else run["error"] or run["output"]


def _skipped(task: Task, zone: tzinfo) -> str | None:
    text = task.reason
    if task.missed_slots:
        text = f"{text}: {'' if task.missed_slots_exact else 'at least '}{task.missed_slots:,} slot"
    if task.missed_slots > 1:
        text = f"{text}s, until {when(task.last_slot, zone)}"
    if task.budget:
        text = f"{text} (the {task.budget}, which lifts {when(task.budget_lifts_at, zone)})"
    return text


def how_to_answer(run: Shape) -> str:
    reply = "--approve (or --deny)" if run["awaiting"] == Awaiting.APPROVAL else "TEXT"
    return f"horus task answer {run['task_id']} --question {run['question_id']} {reply}"


def task_table(tasks: Iterable[Task]) -> str:
    def cells(task: Task) -> tuple[Any, ...]:
        zone = zone_of(task.job)
        time = when(task.slot or task.created_at, zone)
        return task.id, time, task.status, task.kind, task.trigger, task.job.name, _skipped(task, zone)

    return table(("id", "time", "status", "kind", "trigger", "title", "skipped"), map(cells, tasks))


def task_page(task: Task, runs: list[Shape]) -> str:
    zone = zone_of(task.job)
    fields = {
        "id": task.id,
        "title": task.job.name,
        "description": task.job.description,
        "metadata": as_lines(task.job.metadata),
        "owner": task.owner.name,
        "kind": task.kind,
        "trigger": task.trigger,
        "status": task.status,
        "skipped": _skipped(task, zone),
        "slot": when(task.slot, zone),
        "input": task.input,
        "created": when(task.created_at, zone),
    }
    if not runs:
        return details(fields)
    latest = runs[0]
    fields |= {"output": latest["output"], "error": latest["error"]}
    fields |= {"resumes": latest["resumes"] or None, "waiting for": latest["waiting_for"]}
    if latest["status"] == RunStatus.PAUSED:
        fields |= {"question": latest["question"], "answer with": how_to_answer(latest)}
    return f"{details(fields)}\n\n{table(RUN_HEADINGS, (run_cells(run, zone) for run in runs))}"


def agent_test_page(findings: Shape) -> str:
    price = "Unknown, so no budget can apply. Set --input-price and --output-price."
    if findings["input_price"] is not None:
        source = "the agent's own" if findings["has_own_prices"] else "from the price table"
        each_way = f"{as_usd(findings['input_price'])} in, {as_usd(findings['output_price'])} out"
        price = f"{each_way}, per million tokens ({source})"
    tokens, cost = _spending(findings["usage"])
    return details(
        {
            "model": findings["model"],
            "answer": findings["answer"],
            "tools": "They work." if findings["tools_work"] else f"They failed. {findings['why_no_tools']}",
            "price": price,
            "tokens in/out": tokens,
            "cost": cost,
        }
    )


def trace_table(traces: Iterable[Shape], jobs: Iterable[Job]) -> str:
    def cells(trace: Shape, job: Job) -> tuple[Any, ...]:
        started, took = when(trace["started_at"], zone_of(job)), duration(trace["duration_ms"])
        return trace["trace_id"], started, trace["status"], took, job.name, brief(trace["error"])

    return table(("id", "started", "status", "duration", "title", "error"), map(cells, traces, jobs))


def trace_page(trace: Shape, job: Job) -> str:
    summary = {
        "trace": trace["trace_id"],
        "title": job.name,
        "status": trace["status"],
        "started": when(trace["started_at"], zone_of(job)),
        "duration": duration(trace["duration_ms"]),
        "error": trace["error"],
    }
    return "\n\n".join([details(summary), *(_step(n, step) for n, step in enumerate(trace["steps"], 1))])


def _step(number: int, step: Shape) -> str:
    heading = f"{number}. {step['type']} {brief(step['name'], 300)} ({duration(step['duration_ms'])})"
    body = details({name: step[name] for name in ("input", "output", "error")})
    return f"{heading}\n{indent(body, '   ')}".rstrip()
