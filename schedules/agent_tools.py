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
from horus.core.errors import PermissionDenied, Refusal, explain
from horus.sdk.context import Context
from horus.sdk.declarations import tool
from schedules import operations
from schedules.api.shapes import show_schedules
from schedules.inputs import ScheduleInput
from schedules.models import Schedule
from tasks_app.models import Conversation, Run, Trigger

P = ParamSpec("P")

MOST_LISTED = 100
# A callback's address and a handler's payload may hold secrets, which a model's provider must not see.
_SHOWN = (
    *("name", "kind", "agent", "prompt", "cron", "cron_description", "warnings", "timezone"),
    *("enabled", "suspended_reason", "upcoming", "last_run_at"),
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
    cron: str,
    prompt: str,
    timezone: str | None = None,
    agent: str | None = None,
) -> Any:
    """Create a schedule that gives an agent a prompt at set times, on the user's behalf.

    Args:
        name: A short name that none of the user's other schedules has.
        cron: Five fields (minute hour day month weekday), such as "0 8 * * 1-5".
        prompt: What to do each time. It is read without this conversation, so make it complete.
        timezone: The user's IANA zone, such as "Europe/Rome". Leave it out if you do not know it.
        agent: Another agent to run it. Leave it out to use this one.
    """
    actor, chat = _chat(ctx)
    agent = agent or (chat.agent.name if chat.agent else None)
    fields = given(name=name, cron=cron, prompt=prompt, timezone=timezone, agent=agent)
    return _show(actor, operations.create_schedule(actor, fields))[0]


@tool
@_telling_refusals
def schedule_list(ctx: Context) -> Any:
    """List the user's schedules, newest first, with their next times in UTC."""
    actor, _ = _chat(ctx)
    rights.require_scheduling(actor)
    own = operations.own_schedules(actor)
    return {"count": own.count(), "schedules": _show(actor, *own.order_by("-pk")[:MOST_LISTED])}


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
    """
    actor, _ = _chat(ctx)
    fields = given(name=new_name, cron=cron, prompt=prompt, timezone=timezone, agent=agent, enabled=enabled)
    return _show(actor, operations.update_schedule(actor, _own(actor, name).id, fields))[0]


@tool
@_telling_refusals
def schedule_delete(ctx: Context, name: str) -> Any:
    """Delete one of the user's schedules for good, with its history.

    Args:
        name: Its name.
    """
    actor, _ = _chat(ctx)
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


def _own(actor: Account, name: str) -> Schedule:
    return operations.named(actor, ScheduleInput.check({"name": name}, partial=True)["name"])


def _show(actor: Account, *schedules: Schedule) -> list[dict[str, Any]]:
    return [{name: shown[name] for name in _SHOWN} for shown in show_schedules(schedules, actor)]
