import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html, format_html_join

from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import NotFound
from horus_server.console import formats, outcomes, selections
from horus_server.console.admin.schedules import chain, changes, facts, health, preview
from horus_server.console.admin.schedules.dialogs import BackfillForm, Discarding, RunForm, queued
from horus_server.console.admin.schedules.filters import ByAgent, ByTenant, ScheduleStates
from horus_server.console.admin.schedules.form import ScheduleForm
from horus_server.console.admin.spending import budgets
from horus_server.console.screens import Button, Screen, actor
from schedules import operations
from schedules.models import Change, Schedule
from schedules.operations import backfills
from schedules.spending import Spending
from tasks_app.management.display import zone_of
from tasks_app.models import JobState, Task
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
    list_select_related = ("job__owner__tenant", "job__agent", "after")
    search_fields = ("job__name", "job__owner__name")
    search_help_text = "Search by name, owner or id"
    linked_lookups = ("job__owner", "after")
    ordering = ("-job_id",)
    actions = ("run_selected", "pause_selected", "resume_selected", "delete_chosen")
    add_form = ScheduleForm
    row_forms = {"edit": ScheduleForm, "input": RunForm, "backfill": BackfillForm, "discard": Discarding}
    commands = ("run", "trial", "pause", "resume", "cancel_backfill")
    deletion_warning = "Tasks, runs and conversations go too. Usage and the record of changes stay."
    page_template = "console/schedule.html"
    when_empty = "A schedule runs an agent, a callback or a handler: on a clock, by webhook or after another."

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("preview/", preview.view, "preview"),
            self.route("leaders/", chain.leaders_view, "leaders"),
            *super().get_urls(),
        ]

    def prepare(self, rows: Sequence[Any]) -> None:
        ids = [schedule.pk for schedule in rows]
        strips = outcomes.history_strips(ids)
        budgets.add_sums(rows, Holder.SCHEDULE)
        troubles = health.troubles(rows)
        for schedule in rows:
            schedule.strip, schedule.troubles = strips.get(schedule.pk), troubles[schedule.pk]

    @admin.display(description="Schedule", ordering="job__name")
    def title(self, schedule: Schedule) -> str:
        job = schedule.job
        target = job.handler or job.agent or ""
        return formats.stacked(job.name, f"{job.get_kind_display()} {target} · {job.owner.name}")

    @admin.display(description="When")
    def timing(self, schedule: Schedule) -> str:
        return facts.timing(schedule)

    @admin.display(description="Next", ordering="next_run_at")
    def next_fire(self, schedule: Any) -> str:
        zone, flags = zone_of(schedule.job), health.flags(schedule, schedule.troubles)
        badges = formats.badges(flag for flag in flags if flag != "active")
        if schedule.paused_until and not schedule.job.owner.why_inactive:
            return formats.stacked(
                badges, format_html("resumes {}", formats.relative(schedule.paused_until, zone))
            )
        if health.state(schedule) != "active":
            return badges
        unclocked = formats.muted("On an input" if schedule.webhook or schedule.after_id else "By hand")
        return formats.stacked(
            formats.relative(at, zone) if (at := schedule.next_fire_at) else unclocked, badges
        )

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
        run = [] if schedule.job.owner.why_inactive else [self.command("Run now", "run", schedule, "primary")]
        return [*run, self.command(switch.capitalize(), switch, schedule)]

    def buttons(self, schedule: Schedule) -> list[Button]:
        *runs, switch = self._switches(schedule)
        if runs:
            runs.append(self.command("Trial run", "trial", schedule))
            runs.append(Button(RunForm.title, self.address("input", schedule)))
            if not backfills.refusal(schedule):
                runs.append(Button(BackfillForm.title, self.address("backfill", schedule)))
        delete = Button("Delete", self.address("delete", schedule), style="danger")
        return [*runs, switch, self.form_button("edit", schedule), delete]

    def notices(self, schedule: Any) -> Iterable[tuple[str, str]]:
        return health.notices(schedule, schedule.troubles)

    def facts(self, schedule: Any) -> Mapping[str, Any]:
        state = formats.badges(health.flags(schedule, schedule.troubles))
        shown = {"State": state, **facts.facts(schedule), "This month": self.month(schedule)}
        if schedule.job.agent_id or schedule.sums.monthly.spent:
            forecast = Spending([schedule], clock.now()).forecast(schedule)
            shown["Month's forecast"] = "Not known" if forecast is None else formats.dollars(forecast)
        return shown

    def texts(self, schedule: Schedule) -> Mapping[str, Any]:
        job, state = schedule.job, JobState.objects.filter(job=schedule.pk).first()
        return {
            "Stored state": state and json.loads(state.value),
            "Prompt": job.prompt,
            "Output schema": job.output_schema,
            "Body": job.body,
            "Payload": shell_env.masked(job.handler, job.payload),
        }

    def details(self, request: HttpRequest, schedule: Schedule) -> Mapping[str, Any]:
        tasks: list[Any] = list(Task.objects.filter(job=schedule.pk).order_by("-pk")[:TASKS_SHOWN])
        outcomes.describe_tasks(tasks)
        latest = Change.objects.filter(schedule_id=schedule.pk).order_by("-pk")[:CHANGES_SHOWN]
        backfill = None
        with suppress(NotFound):
            backfill = backfills.progress(actor(request), schedule.pk)
        return {
            "backfill": backfill,
            "chain": chain.around(schedule),
            "standings": budgets.standings(health.budget_holders(schedule)),
            "tasks": tasks,
            "shows_costs": schedule.job.agent_id or any(task.cost != formats.NOTHING for task in tasks),
            "changes": [(change, changes.in_words(change)) for change in latest],
            "zone": zone_of(schedule.job),
            "is_live": schedule.enabled or any(task.status in Task.UNFINISHED for task in tasks),
        }

    def saved(self, request: HttpRequest, form: Any, schedule: Schedule) -> HttpResponse:
        onward = super().saved(request, form, schedule)
        if not schedule.new_webhook_secret:
            return onward
        # It goes straight into the answer: a message would store it in a cookie or a session.
        back = self.address("change", schedule)
        return self.render(request, "console/webhook_secret.html", str(schedule), row=schedule, back=back)

    def run(self, request: HttpRequest, schedule: Schedule) -> str:
        return queued(schedule, operations.run_now(actor(request), schedule.pk))

    def trial(self, request: HttpRequest, schedule: Schedule) -> HttpResponse:
        run = operations.run_now(actor(request), schedule.pk, {"deliver": False})
        return redirect(formats.address(Task, "change", run.task_id))

    def pause(self, request: HttpRequest, schedule: Schedule) -> str:
        return f"Paused {_pause(actor(request), schedule.pk)}."

    def resume(self, request: HttpRequest, schedule: Schedule) -> str:
        return f"Resumed {_resume(actor(request), schedule.pk)}."

    def cancel_backfill(self, request: HttpRequest, schedule: Schedule) -> str:
        backfills.cancel(actor(request), schedule.pk)
        return "No more slots of the backfill will start."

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
