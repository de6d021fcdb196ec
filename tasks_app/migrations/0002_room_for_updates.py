"""A task is updated twice. With room on its page, PostgreSQL can do that without touching its indexes."""

from typing import Any

from django.db import migrations


def leave_room(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE tasks_app_task SET (fillfactor = 50)")


class Migration(migrations.Migration):
    dependencies = [("tasks_app", "0001_initial")]
    operations = [migrations.RunPython(leave_room, migrations.RunPython.noop)]
