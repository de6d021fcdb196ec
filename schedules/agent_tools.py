"""The tools with which an agent manages the schedules of the person it chats with.

They are declared only where HORUS_SCHEDULE_TOOLS is on. Their docstrings are what the model reads.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from horus.accounts import owners, rights
from horus.accounts.models import Account
from horus.core.change_source import ChangeSource, changes_from
from horus.core.cli.commands import given
from horus.core.errors import Conflict, PermissionDenied, Refusal, ValidationError, explain
from horus.core.outbound.rules import mask
from horus.sdk.context import Context
from horus.sdk.declarations import tool
from schedules import operations, reminders
from schedules.api.shapes import show_schedules
from schedules.inputs import ScheduleInput, default_timezone
from schedules.models import Schedule
from schedules.triggers.clock.timing import NEVER
from tasks_app.models import Conversation, Job, Run, Trigger
from tasks_app.operations import delete_task
from tasks_app.targets.delivery.destinations import EMAIL

P = ParamSpec("P")

MOST_LISTED = 100
# A callback's address and a handler's payload may hold secrets, which a model's provider must not see.
_SHOWN = (
    *("name", "kind", "agent", "prompt", "cron", "cron_description", "warnings", "timezone"),
    *("enabled", "suspended_reason", "upcoming", "last_run_at"),
    *("paused_until", "skip_dates", "holidays", "webhook", "after"),
)
_UNDELIVERED = (
    "Its results will not be sent to the user. Tell them so: that takes an email address or a channel."
)


def _telling_refusals(function: Callable[P, Any]) -> Callable[P, Any]:
    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            with changes_from(ChangeSource.TOOL):
                return function(*args, **kwargs)
        except Refusal as refusal:
            return f"Not done: {explain(refusal)}"

    return call


@tool
@_telling_refusals
def schedule_create(
    ctx: Context,
    name: str,
    prompt: str,
    cron: str | None = None,
    run_at: str | None = None,
    timezone: str | None = None,
    agent: str | None = None,
    deliver: list[str] | str | None = None,
) -> Any:
    """Give an agent a prompt later, on the user's behalf: repeatedly with cron, or once with run_at.

    Args:
        name: A short name that none of the user's other schedules has.
        prompt: What to do then. It is read without this conversation, so make it complete.
        cron: To repeat. Five fields (minute hour day month weekday), such as "0 8 * * 1-5".
        run_at: To run once, as a reminder does. The user's local time, such as "2030-01-31T09:00".
        timezone: An IANA zone, such as "Europe/Rome". Leave it out to use the user's.
        agent: Another agent to run it. Leave it out to use this one.
        deliver: Where results go: "email", or channels that the user names. Leave it out to email the user.
    """
    actor, chat = _chat(ctx)
    if bool(cron) == bool(run_at):
        raise ValidationError("Give either cron, to repeat, or run_at, to run once.")
    if reminders.waiting(actor).filter(job__name=(name := _checked("name", name))).exists():
        raise ValidationError({"name": f"A reminder named {name} is already waiting."})
    agent = agent or (chat.agent.name if chat.agent else None)
    deliver = EMAIL if deliver is None and actor.email else deliver
    fields = given(prompt=prompt, agent=agent, deliver_to=_listed(deliver))
    timezone = _checked("timezone", timezone) if timezone else default_timezone(actor)
    if run_at:
        operations.check_name_is_free(actor, name)
        shown = _show_reminder(reminders.create(actor, name, run_at, timezone, fields), timezone)
    else:
        fields |= {"name": name, "cron": cron, "timezone": timezone}
        (shown,) = _show(actor, operations.create_schedule(actor, fields))
    if not shown["deliver"]:
        shown["warnings"] = [*shown.get("warnings", ()), _UNDELIVERED]
    return shown


@tool
@_telling_refusals
def schedule_list(ctx: Context) -> Any:
    """List the user's schedules, newest first, and the reminders that have yet to run."""
    actor, _ = _chat(ctx)
    rights.require_scheduling(actor)
    own, waiting = operations.own_schedules(actor), reminders.waiting(actor)[:MOST_LISTED]
    return {
        "count": own.count(),
        "schedules": _show(actor, *own.order_by("-pk")[:MOST_LISTED]),
        "reminders": [_show_reminder(run, default_timezone(actor)) for run in waiting],
    }


@tool
@_telling_refusals
def schedule_update(
    ctx: Context,
    name: str,
    new_name: str | None = None,
    cron: str | None = None,
    prompt: str | None = None,
    timezone: str | None = None,
    agent: str | None = None,
    enabled: bool | None = None,
    deliver: list[str] | str | None = None,
) -> Any:
    """Change one of the user's schedules. What you leave out stays as it is.

    Args:
        name: Its present name.
        new_name: Its new name.
        cron: Five fields (minute hour day month weekday).
        prompt: What to do each time.
        timezone: An IANA zone.
        agent: The agent that runs it.
        enabled: False pauses it, and true resumes it.
        deliver: Where results go: "email", or channels that the user names. An empty list is nowhere.
    """
    actor, _ = _chat(ctx)
    if _reminder(actor, name):
        raise Conflict("A reminder cannot be changed. Delete it, and create another.")
    fields = given(name=new_name, cron=cron, prompt=prompt, timezone=timezone, agent=agent, enabled=enabled)
    fields |= given(deliver_to=_listed(deliver))
    return _show(actor, operations.update_schedule(actor, _own(actor, name).id, fields))[0]


@tool
@_telling_refusals
def schedule_delete(ctx: Context, name: str) -> Any:
    """Delete one of the user's schedules for good, with its history, or cancel a reminder.

    Args:
        name: Its name.
    """
    actor, _ = _chat(ctx)
    if reminder := _reminder(actor, name):
        delete_task(actor, reminder.task_id)
        return f"Deleted the reminder {name}."
    operations.delete_schedule(actor, _own(actor, name).id)
    return f"Deleted the schedule {name}."


def _chat(ctx: Context) -> tuple[Account, Conversation]:
    """Who is chatting, and where. What a scheduled run has read must never be able to schedule more."""
    thread = Run.objects.filter(pk=ctx.run_id, task__trigger=Trigger.CHAT).values("thread_id")
    chats = Conversation.objects.filter(pk__in=thread, unattended=False).defer("first_messages")
    chat = chats.select_related("owner__tenant", "agent").first()
    if chat is None:
        raise PermissionDenied("Schedules are managed in a chat, not in a scheduled run's conversation.")
    if reason := chat.owner.why_inactive:
        raise PermissionDenied(reason)
    if owners.needs_resolving(chat.owner):
        chat.owner.roles = frozenset(ctx.roles)
    return chat.owner, chat


def _checked(field: str, value: str) -> str:
    return str(ScheduleInput.check({field: value}, partial=True)[field])


def _listed(deliver: list[str] | str | None) -> list[str] | None:
    """Small models give one destination without its list."""
    return deliver.split() if isinstance(deliver, str) else deliver


def _own(actor: Account, name: str) -> Schedule:
    return operations.named(actor, _checked("name", name))


def _reminder(actor: Account, name: str) -> Run | None:
    """A schedule of the same name goes first."""
    named = {"job__name": _checked("name", name)}
    is_a_schedule = operations.own_schedules(actor).filter(**named).exists()
    return None if is_a_schedule else reminders.waiting(actor).filter(**named).first()


def _show(actor: Account, *schedules: Schedule) -> list[dict[str, Any]]:
    return [
        {name: shown[name] for name in _SHOWN}
        | {"next_run": _next_run(schedule), "deliver": _destinations(schedule.job)}
        for schedule, shown in zip(schedules, show_schedules(schedules, actor), strict=True)
    ]


def _next_run(schedule: Schedule) -> str | None:
    has_one = schedule.enabled and schedule.next_run_at != NEVER
    return reminders.spelt(schedule.next_run_at, schedule.timezone) if has_one else None


def _show_reminder(run: Run, timezone: str) -> dict[str, Any]:
    return {
        "name": run.job.name,
        "agent": run.job.agent and run.job.agent.name,
        "prompt": run.job.prompt,
        "runs_once": True,
        "next_run": reminders.spelt(run.due_at, timezone),
        "deliver": _destinations(run.job),
    }


def _destinations(job: Job) -> list[str]:
    return [mask(to) for to in job.deliver_to or ()]
