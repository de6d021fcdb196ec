from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html, format_html_join

from horus.accounts.models import Account
from horus_server.console import formats, outcomes, selections
from horus_server.console.admin.schedules import changes, facts, preview
from horus_server.console.admin.schedules.filters import ByAgent, ByTenant, ScheduleStates
from horus_server.console.admin.schedules.form import ScheduleForm
from horus_server.console.admin.spending import budgets
from horus_server.console.screens import Button, Screen, actor
from schedules import operations
from schedules.models import Change, Schedule
from tasks_app.management.display import zone_of
from tasks_app.models import Task
from tasks_app.spending.totals import Holder
from tasks_app.targets.handler.built_in import shell_env

TASKS_SHOWN, CHANGES_SHOWN = 20, 10


def _pause(account: Account, id: UUID) -> Schedule:
    return operations.update_schedule(account, id, {"enabled": False})


def _resume(account: Account, id: UUID) -> Schedule:
    return operations.update_schedule(account, id, {"enabled": True})


@admin.register(Schedule)
class ScheduleAdmin(Screen):
    list_display = ("title", "timing", "next_fire", "recent", "month", "controls")
    list_filter = (ScheduleStates, "job__kind", ByAgent, ByTenant)
    list_per_page = 25
    list_select_related = ("job__owner", "job__agent")
    search_fields = ("job__name", "job__owner__name")
    search_help_text = "Search by name, owner or id"
    linked_lookups = ("job__owner",)
    ordering = ("-job_id",)
    actions = ("run_selected", "pause_selected", "resume_selected", "delete_chosen")
    add_form, row_forms = ScheduleForm, {"edit": ScheduleForm}
    commands = ("run", "trial", "pause", "resume")
    deletion_warning = "Tasks, runs and conversations go too. Usage and the record of changes stay."
    page_template = "console/schedule.html"
    when_empty = "A schedule runs an agent, calls a URL or runs a handler, at the times that you choose."

    def get_urls(self) -> list[URLPattern]:
        return [self.route("preview/", preview.view, "preview"), *super().get_urls()]

    def prepare(self, rows: Sequence[Any]) -> None:
        ids = [schedule.pk for schedule in rows]
        strips = outcomes.history_strips(ids)
        budgets.add_sums(rows, Holder.SCHEDULE)
        for schedule in rows:
            schedule.strip = strips.get(schedule.pk)

    @admin.display(description="Schedule", ordering="job__name")
    def title(self, schedule: Schedule) -> str:
        job = schedule.job
        target = job.handler or job.agent or ""
        return formats.stacked(job.name, f"{job.get_kind_display()} {target} · {job.owner.name}")

    @admin.display(description="When")
    def timing(self, schedule: Schedule) -> str:
        return formats.stacked(schedule.cron_description, f"{schedule.cron} · {schedule.timezone}")

    @admin.display(description="Next", ordering="next_run_at")
    def next_fire(self, schedule: Schedule) -> str:
        if (state := facts.state(schedule)) != "active":
            return formats.badge(state)
        return formats.relative(schedule.next_fire_at, zone_of(schedule.job))

    @admin.display(description="Recent", ordering="last_run_at")
    def recent(self, schedule: Any) -> str | None:
        last = schedule.last_run_at and formats.relative(schedule.last_run_at, zone_of(schedule.job))
        return formats.stacked(schedule.strip, last) if schedule.strip else None

    @admin.display(description="This month")
    def month(self, schedule: Any) -> str:
        return formats.spending(schedule.sums.monthly, schedule.job.monthly_budget_usd)

    @admin.display(description="")
    def controls(self, schedule: Schedule) -> str:
        """They submit the list's own form, which holds the CSRF token."""
        button = '<button class="h-button h-small" formaction="{0}" aria-label="{1}: {2}">{1}</button>'
        each = ((command.url, command.label, schedule.job.name) for command in self._switches(schedule))
        return format_html('<span class="h-row-buttons">{}</span>', format_html_join("", button, each))

    def _switches(self, schedule: Schedule) -> list[Button]:
        switch = "pause" if schedule.enabled else "resume"
        return [
            self.command("Run now", "run", schedule, "primary"),
            self.command(switch.capitalize(), switch, schedule),
        ]

    def buttons(self, schedule: Schedule) -> list[Button]:
        run, switch = self._switches(schedule)
        return [run, self.command("Trial run", "trial", schedule), switch, *super().buttons(schedule)]

    def facts(self, schedule: Any) -> Mapping[str, Any]:
        return {**facts.facts(schedule), "This month": self.month(schedule)}

    def texts(self, schedule: Schedule) -> Mapping[str, Any]:
        job = schedule.job
        return {
            "Prompt": job.prompt,
            "Output schema": job.output_schema,
            "Body": job.body,
            "Payload": shell_env.masked(job.handler, job.payload),
        }

    def details(self, request: HttpRequest, schedule: Schedule) -> Mapping[str, Any]:
        tasks: list[Any] = list(Task.objects.filter(job=schedule.pk).order_by("-pk")[:TASKS_SHOWN])
        outcomes.describe_tasks(tasks)
        latest = Change.objects.filter(schedule_id=schedule.pk).order_by("-pk")[:CHANGES_SHOWN]
        return {
            "tasks": tasks,
            "shows_costs": schedule.job.agent_id or any(task.cost != formats.NOTHING for task in tasks),
            "changes": [(change, changes.in_words(change)) for change in latest],
            "zone": zone_of(schedule.job),
            "is_live": schedule.enabled or any(task.status in Task.UNFINISHED for task in tasks),
        }

    def run(self, request: HttpRequest, schedule: Schedule) -> str:
        task = formats.address(Task, "change", operations.run_now(actor(request), schedule.pk).task_id)
        return format_html("Queued a run of {}. {}", schedule, formats.anchor(task, "Follow it"))

    def trial(self, request: HttpRequest, schedule: Schedule) -> HttpResponse:
        run = operations.run_now(actor(request), schedule.pk, {"deliver": False})
        return redirect(formats.address(Task, "change", run.task_id))

    def pause(self, request: HttpRequest, schedule: Schedule) -> str:
        return f"Paused {_pause(actor(request), schedule.pk)}."

    def resume(self, request: HttpRequest, schedule: Schedule) -> str:
        return f"Resumed {_resume(actor(request), schedule.pk)}."

    def remove(self, request: HttpRequest, schedule: Schedule) -> None:
        operations.delete_schedule(actor(request), schedule.pk)

    @admin.action(description="Run now")
    def run_selected(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        selections.apply(request, schedules, "Queued a run of", operations.run_now)

    @admin.action(description="Pause")
    def pause_selected(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        selections.apply(request, schedules, "Paused", _pause, (Q(enabled=False), "Stopped already."))

    @admin.action(description="Resume")
    def resume_selected(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> None:
        selections.apply(request, schedules, "Resumed", _resume, (Q(enabled=True), "Not paused."))

    @admin.action(description="Delete")
    def delete_chosen(self, request: HttpRequest, schedules: QuerySet[Schedule]) -> HttpResponse | None:
        if "confirmed" in request.POST:
            # The ids that were confirmed, even if the filter would by now find others.
            ids = request.POST.get("ids", "").split()
            selections.apply(request, selections.among(Schedule, ids), "Deleted", operations.delete_schedule)
            return None
        if not (found := selections.selected(request, schedules)):
            return None
        repeated = {"action": "delete_chosen", "_selected_action": found[0], "ids": " ".join(map(str, found))}
        title = f"Delete {formats.counted(len(found), 'schedule')}?"
        context = {"warning": self.deletion_warning, "back": request.get_full_path()}
        return self.render(request, "console/confirm.html", title, repeated=repeated.items(), **context)
