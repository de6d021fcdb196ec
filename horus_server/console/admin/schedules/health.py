"""Whether a schedule is well, and if not, why and what to do. A list takes no more queries than one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model
from django.utils.html import format_html

from horus.core import clock
from horus_server.console import formats, outcomes
from horus_server.console.admin.spending import budgets
from schedules.failed_deliveries import failed_deliveries
from schedules.inbox.hooks import MOST_WAITING
from schedules.inbox.items import count_waiting
from schedules.models import Schedule
from tasks_app.leases import liveness
from tasks_app.models import Run, SkipReason, Task
from tasks_app.spending import totals, unpriced
from tasks_app.spending.budgets import budgets_on
from tasks_app.targets.registry import PAID_KINDS

# Other reasons are someone's own doing, or are told as troubles of their own.
_LOST_SLOTS = (SkipReason.MISSED, SkipReason.OVERLAP, SkipReason.OWNER_UNAVAILABLE)


class Trouble(NamedTuple):
    """A list shows its flag, and the schedule's page its words."""

    schedule_id: UUID
    flag: str
    words: str


def state(schedule: Schedule) -> str:
    if not schedule.enabled:
        return "suspended" if schedule.suspended_reason else "paused"
    if schedule.job.owner.why_inactive:
        return "owner inactive"
    has_ended = schedule.cron and not (schedule.next_fire_at or schedule.webhook or schedule.after_id)
    return "ended" if has_ended else "active"


def flags(schedule: Schedule, troubles: Sequence[Trouble]) -> list[str]:
    """Its state and its troubles. "Active" would be a false comfort beside a trouble."""
    found = [state(schedule), *["failing"] * bool(schedule.failed_run_id), *(each.flag for each in troubles)]
    return [flag for flag in dict.fromkeys(found) if flag != "active"] or found


def budget_holders(schedule: Schedule) -> list[budgets.Budgeted]:
    """Its owner's budgets bind it only if it is known to spend money."""
    job = schedule.job
    spends = job.agent_id or (job.has_budget and job.kind in PAID_KINDS)
    return [schedule, job.owner, job.owner.tenant] if spends else [schedule]


def troubles(schedules: Sequence[Schedule]) -> Mapping[UUID, list[Trouble]]:
    found = defaultdict(list)
    for find in (_failures, _budgets, _questions, _deliveries, _inputs):
        for trouble in find(schedules):
            found[trouble.schedule_id].append(trouble)
    return found


def notices(schedule: Schedule, troubles: Sequence[Trouble]) -> list[tuple[str, str]]:
    """What its page says first, each with its tone."""
    job = schedule.job
    found = [*_why_stopped(schedule), *((formats.tone(each.flag), each.words) for each in troubles)]
    found += [("ask", warning) for warning in unpriced.warnings_about_job(job, job.owner)]
    latest = Task.objects.filter(job=job).order_by("-pk").first()
    if latest and latest.reason in _LOST_SLOTS:
        found.append(("ask", f"Its latest slot was skipped. {outcomes.why_skipped(latest)}"))
    if found:
        return found
    if schedule.next_fire_at:
        return [("good", format_html("All is well. Next run: {}.", formats.relative(schedule.next_fire_at)))]
    how = "It is waiting for an input." if schedule.webhook or schedule.after_id else "It runs only by hand."
    return [("good", f"All is well. {how}")]


def _why_stopped(schedule: Schedule) -> Iterator[tuple[str, str]]:
    owner = schedule.job.owner
    if owner.why_inactive:
        holder = _link(owner.tenant if owner.is_active else owner, "Activate it again")
        yield "bad", format_html("This schedule will not run. {} {}.", owner.why_inactive, holder)
    elif schedule.suspended_reason:
        yield "bad", f"Suspended: {schedule.suspended_reason} Mend that, then press Resume."
    elif schedule.paused_until:
        yield "idle", f"Paused until {formats.exact(schedule.paused_until)}. Resume ends the pause now."
    elif not schedule.enabled:
        yield "idle", "Paused. Nothing starts it until you press Resume."
    elif state(schedule) == "ended":
        yield "idle", "It has no slot left. To give it more, edit its expression or its end."
    elif stalled := liveness.why_stalled(clock.now()):
        yield "bad", f"{stalled} Start what is missing, or run horus doctor."


def _failures(schedules: Sequence[Schedule]) -> Iterator[Trouble]:
    failing = {each.failed_run_id: each.pk for each in schedules if each.failed_run_id}
    runs = Run.objects.only("error", "task").in_bulk(failing)
    for run_id, id in failing.items():
        words = "Failing: no run has succeeded since its last failure, whose task has been deleted."
        if run := runs.get(run_id):
            words = _told("Failing:", run.error, run.task_id, "See the failed run")
        yield Trouble(id, "failing", words)


def _budgets(schedules: Sequence[Schedule]) -> Iterator[Trouble]:
    # Not `budgets.standings`, whose forecasts would cost a list far more than these sums.
    now = clock.now()
    binding = [
        (each.pk, holder, budget)
        for each in schedules
        for holder in budget_holders(each)
        for budget in budgets_on(holder.job if isinstance(holder, Schedule) else holder)
    ]
    used = totals.read({budget.key for *_, budget in binding}, now)
    for id, holder, budget in binding:
        standing = budgets.Standing(holder, budget, budget.sums_in(used), budget.lifts_at(now), None)
        if standing.is_used_up:
            yield Trouble(id, "out of budget", _out_of_budget(standing))


def _out_of_budget(standing: budgets.Standing) -> str:
    budget, advice = standing.budget, _link(standing.holder, "Raise it", "edit")
    if written_off := standing.sums.written_off:
        release = formats.anchor(standing.write_offs_url, f"the {formats.dollars(written_off)} written off")
        advice = format_html("{}, or look into {}", advice, release)
    cause = f"Out of budget: the {budget.name}, {formats.dollars(budget.limit)}, is used up."
    return format_html("{} It lifts on {}. {}.", cause, formats.exact(standing.lifts_at), advice)


def _questions(schedules: Sequence[Schedule]) -> Iterator[Trouble]:
    asking = Run.objects.filter(outcomes.ASKING, job__in=[each.pk for each in schedules])
    for run in asking.defer("checkpoint").order_by("paused_at"):
        words = _told("Waiting for a person:", run.question, run.task_id, "Answer it")
        yield Trouble(run.job_id, outcomes.run_state(run), words)


def _deliveries(schedules: Sequence[Schedule]) -> Iterator[Trouble]:
    # A list's rows come without their long columns, the destinations among them.
    whole = Schedule.objects.filter(pk__in=[each.pk for each in schedules]).select_related("job")
    for id, failures in failed_deliveries(list(whole.only("alert_to", "job__deliver_to"))).items():
        for each in failures:
            words = _told(f"Not delivered to {each.to}:", each.error, each.task_id, "Open it to retry")
            yield Trouble(id, "not delivered", words)


def _inputs(schedules: Sequence[Schedule]) -> Iterator[Trouble]:
    for id, count in count_waiting([each.pk for each in schedules]).items():
        waiting = formats.counted(count, "input")
        discard = formats.anchor(formats.address(Schedule, "discard", id), "Discard them")
        if count >= MOST_WAITING:
            words = "Its inbox is full, with {}, so calls to a webhook are refused until some have run. {}."
            yield Trouble(id, "inbox full", format_html(words, waiting, discard))
        else:
            yield Trouble(id, f"{waiting} waiting", format_html("{} waiting to run. {}.", waiting, discard))


def _told(lead: str, text: Any, task_id: UUID, advice: str) -> str:
    task = formats.anchor(formats.address(Task, "change", task_id), advice)
    return format_html("{} <q>{}</q> {}.", lead, outcomes.summary(text), task)


def _link(row: Model, text: str, page: str = "change") -> str:
    return formats.anchor(formats.address(type(row), page, row.pk), text)
