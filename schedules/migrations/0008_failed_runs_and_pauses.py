"""A schedule remembers its failure when the run is deleted, and a pause is told from other changes."""

from typing import Any

from django.db import migrations, models


def fill_failures(apps: Any, schema_editor: Any) -> None:
    failed = apps.get_model("tasks_app", "Run").objects.filter(status__in=("failed", "interrupted"))
    failing = apps.get_model("schedules", "Schedule").objects.filter(last_trace_id__in=failed.values("pk"))
    failing.update(failed_run_id=models.F("last_trace_id"))


class Migration(migrations.Migration):
    dependencies = [("schedules", "0007_fill_change_owners")]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="failed_run_id",
            field=models.UUIDField(
                blank=True,
                help_text="Its latest failure since a success. The run may have been deleted.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="change",
            name="action",
            field=models.CharField(
                choices=[
                    ("created", "Created"),
                    ("changed", "Changed"),
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("deleted", "Deleted"),
                ],
                max_length=7,
            ),
        ),
        migrations.RunPython(fill_failures, migrations.RunPython.noop),
    ]
