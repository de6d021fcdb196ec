"""The first page: what is failing, what waits for a person, what fires next, and who does the work."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Max, OuterRef, QuerySet, Subquery, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest

from horus.core import clock
from horus_server.console import charts, outcomes
from horus_server.console.admin.schedules.filters import FAILING, OWNER_INACTIVE, SUSPENDED
from horus_server.console.admin.spending import budgets
from horus_server.console.admin.work.processes import describe_processes
from horus_server.console.formats import address
from schedules.models import Schedule
from schedules.triggers.clock.timing import NEVER
from tasks_app.leases import liveness
from tasks_app.management.display import zone_of
from tasks_app.models import ACTIVE, Job, Process, Run, RunStatus, Stage, Task, TaskStatus, Trigger

SHOWN = 5
PROCESSES_SHOWN = 20
# How many of the latest are searched for failed deliveries and for skips, so that the cost has a bound.
MOST_TASKS = 50_000


def context(request: HttpRequest, page: dict[str, Any]) -> dict[str, Any]:
    now = clock.now()
    failing, asking = Schedule.objects.filter(FAILING), Run.objects.filter(outcomes.ASKING)
    suspended, running = Schedule.objects.filter(SUSPENDED), Run.objects.filter(status=RunStatus.RUNNING)
    due = Run.objects.filter(ACTIVE, stage__in=(Stage.READY, Stage.SENT))
    undelivered = _undelivered()
    tiles = [
        ("Failing", failing.count(), "bad", address(Schedule, state="failing")),
        ("Suspended", suspended.count(), "bad", address(Schedule, state="suspended")),
        ("Failed deliveries", undelivered.count(), "bad", address(Task, kind="delivery", state="error")),
        ("Waiting for a person", asking.count(), "ask", address(Run, state="asking")),
        ("Running", running.count(), "busy", address(Run, state="running")),
        ("Due, not started", due.count(), "busy", address(Run, state="queued")),
    ]
    processes = list(Process.objects.order_by("role", "-pk")[:PROCESSES_SHOWN])
    describe_processes(processes)
    questions = list(asking.select_related("job__owner").defer("checkpoint").order_by("paused_at")[:SHOWN])
    outcomes.describe_runs(questions)
    deliveries = list(undelivered.select_related("job__owner").order_by("-created_at")[:SHOWN])
    outcomes.describe_tasks(deliveries)
    return page | {
        "title": "Dashboard",
        "stalled": liveness.why_stalled(now),
        "firing_is_disabled": liveness.firing_is_disabled(),
        "has_schedules": Schedule.objects.exists(),
        "tiles": tiles,
        "charts": [*charts.of_runs(now), charts.of_spend(now)],
        "failing": _failing(failing),
        "standings": _blocking_budgets(now),
        "deliveries": deliveries,
        "questions": questions,
        "upcoming": _upcoming(),
        "processes": processes,
    }


def _first(schedules: QuerySet[Schedule]) -> QuerySet[Schedule]:
    """Only the few that are shown are joined to their jobs."""
    return schedules.filter(pk__in=list(schedules.values_list("pk", flat=True)[:SHOWN])).select_related(
        "job__owner"
    )


def _failing(failing: QuerySet[Schedule]) -> list[Any]:
    last = Run.objects.filter(pk=OuterRef("failed_run_id"))
    found: list[Any] = list(
        _first(failing.order_by("-failed_run_id")).annotate(
            error=Subquery(last.values("error")), failed_at=Subquery(last.values("finished_at"))
        )
    )
    strips = outcomes.history_strips([schedule.pk for schedule in found])
    for schedule in found:
        schedule.strip, schedule.error = strips.get(schedule.pk, ""), outcomes.summary(schedule.error)
    return found


def _undelivered() -> QuerySet[Task]:
    """Those that have no attempt left."""
    deliveries = Task.objects.filter(trigger=Trigger.DELIVERY)
    times = deliveries.order_by("-created_at").values_list("created_at", flat=True)
    if oldest := times[MOST_TASKS - 1 : MOST_TASKS].first():
        deliveries = deliveries.filter(created_at__gte=oldest)
    return deliveries.filter(status=TaskStatus.ERROR)


def _blocking_budgets(now: datetime) -> list[budgets.Standing]:
    """Those that have lately made a task be skipped, and are still used up."""
    oldest = Task.objects.order_by("-pk").values_list("pk", flat=True)[MOST_TASKS - 1 : MOST_TASKS].first()
    skipped = Task.objects.filter(pk__gte=oldest or UUID(int=0), budget_lifts_at__gt=now)
    # PostgreSQL has no MAX of UUIDs.
    one_of_each = skipped.values("budget").annotate(of=Max(Cast("job", TextField()))).order_by("budget")
    jobs = Job.objects.filter(pk__in=[each["of"] for each in one_of_each[: 4 * SHOWN]])
    holders = {
        holder: None
        for job in jobs.select_related("owner__tenant", "schedule", "agent")
        for holder in (job.owner.tenant, job.owner, getattr(job, "schedule", None))
        if holder
    }
    return [each for each in budgets.standings(list(holders)) if each.is_used_up][:SHOWN]


def _upcoming() -> list[Any]:
    clocked = Schedule.objects.filter(enabled=True, wake_at__isnull=False, next_run_at__lt=NEVER)
    due = clocked.exclude(OWNER_INACTIVE)
    found: list[Any] = list(_first(due.order_by("next_run_at")))
    for schedule in found:
        schedule.zone = zone_of(schedule.job)
    return found
