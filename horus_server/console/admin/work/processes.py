from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Count, F, Window
from django.db.models.functions import RowNumber
from django.utils.html import format_html_join

from horus.core import clock
from horus_server.console import formats
from horus_server.console.screens import Screen
from tasks_app.leases import heartbeats
from tasks_app.models import Process, Role, Run, RunStatus

RUNS_NAMED = 3


def describe_processes(processes: Sequence[Any]) -> None:
    """Give each its `state`, and in `work` the runs that it is executing."""
    running = Run.objects.filter(status=RunStatus.RUNNING, lease__in=[process.pk for process in processes])
    ranked = running.annotate(
        rank=Window(RowNumber(), partition_by=F("lease"), order_by="pk"),
        total=Window(Count("pk"), partition_by=F("lease")),
    )
    links, totals = defaultdict(list), {}
    for lease, total, id, name in ranked.filter(rank__lte=RUNS_NAMED).values_list(
        "lease", "total", "pk", "job__name"
    ):
        links[lease].append(formats.anchor(formats.address(Run, "change", id), name))
        totals[lease] = total
    now = clock.now()
    for process in processes:
        process.state = "alive" if process.seen_at > now - heartbeats.SILENCE else "silent"
        named = links[process.pk]
        if (more := totals.get(process.pk, 0) - len(named)) > 0:
            everything = formats.address(Run, state="running", lease=process.pk)
            named.append(formats.anchor(everything, f"and {more:,} more"))
        process.work = format_html_join(", ", "{}", zip(named)) or _without_runs(process)


def _without_runs(process: Process) -> str:
    if process.role == Role.WORKER:
        return "Idle"
    return "Fires schedules" if heartbeats.FIRING in process.duties else "Dispatches only"


@admin.register(Process)
class ProcessAdmin(Screen):
    list_display = ("process", "state", "queues", "work", "heartbeat", "started")
    ordering = ("role", "-pk")
    when_empty = "No beat or worker is running. Start horus serve, or horus beat and horus worker."

    def prepare(self, rows: Sequence[Any]) -> None:
        describe_processes(rows)

    def process(self, process: Process) -> str:
        return str(process)

    def state(self, process: Any) -> str:
        return formats.badge(process.state)

    def queues(self, process: Process) -> str | None:
        return ", ".join(process.duties) if process.role == Role.WORKER else None

    @admin.display(description="Working on")
    def work(self, process: Any) -> Any:
        return process.work

    @admin.display(description="Last heartbeat")
    def heartbeat(self, process: Process) -> str:
        return formats.relative(process.seen_at)

    def started(self, process: Process) -> str:
        return formats.relative(process.started_at)

    def facts(self, process: Any) -> Mapping[str, Any]:
        return {
            "State": self.state(process),
            "Queues": self.queues(process),
            "Working on": process.work,
            "Last heartbeat": formats.dated(process.seen_at),
            "Started": formats.dated(process.started_at),
            "Lease ends": formats.dated(process.expires_at),
        }
