"""Usage holds an agent's name, so that it outlives the agent. Totals and estimates need one name for each."""

from collections.abc import Sequence
from typing import Any

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce

from tasks_app.lifecycle import Ended
from tasks_app.models import Agent, Conversation, Run, Usage


def follow_rename(old: str, new: str) -> None:
    Usage.objects.filter(agent=old).update(agent=new)


def rename_late_usage(ended: Sequence[Ended], **signal: Any) -> None:
    """A run that was at work during a rename has gone on recording the old name."""
    if run_ids := [end.run.id for end in ended if end.run.thread_id]:
        thread = Run.objects.filter(pk=OuterRef(OuterRef("run_id"))).values("thread_id")
        name = Conversation.objects.filter(pk=Subquery(thread)).values("agent__name")
        strays = Usage.objects.filter(run_id__among=run_ids).exclude(agent__in=Agent.objects.values("name"))
        strays.update(agent=Coalesce(Subquery(name), "agent"))
