"""Joins the usage that was recorded under an agent's earlier names to that of its present one."""

from typing import Any

from django.db import migrations


def rename_usage(apps: Any, schema_editor: Any) -> None:
    Agent, Conversation, Run, Usage = (
        apps.get_model("tasks_app", name) for name in ("Agent", "Conversation", "Run", "Usage")
    )
    strays = Usage.objects.exclude(agent__in=Agent.objects.values("name"))
    for old in list(strays.values_list("agent", flat=True).distinct()):
        calls = Usage.objects.filter(agent=old)
        threads = Run.objects.filter(pk__in=calls.values("run_id")).values("thread_id")
        agents = set(Conversation.objects.filter(pk__in=threads).values_list("agent__name", flat=True))
        # Only the runs that are still kept tell whose name it was. It stays unless they agree.
        if len(agents) == 1 and None not in agents:
            calls.update(agent=agents.pop())


class Migration(migrations.Migration):
    dependencies = [("tasks_app", "0002_room_for_updates")]

    operations = [migrations.RunPython(rename_usage, migrations.RunPython.noop)]
