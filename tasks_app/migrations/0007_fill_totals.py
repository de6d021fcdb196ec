"""Sums the usage so far into the running totals. Beat's upkeep adds the write-offs."""

from collections.abc import Iterator
from typing import Any

from django.db import migrations

_DAY = {"postgresql": "CAST(created_at AT TIME ZONE 'UTC' AS date)", "sqlite": "date(created_at)"}
_COLUMNS = {"tenant": "tenant_id", "account": "owner_id", "schedule": "schedule_id", "run": "run_id"}


def statements(vendor: str) -> Iterator[str]:
    for holder, column in _COLUMNS.items():
        day, groups = ("'9999-12-31'", column) if holder == "run" else (_DAY[vendor], f"{column}, 2")
        yield f"""
            INSERT INTO tasks_app_total (holder, day, spent_usd, written_off_usd, unpriced_calls)
            SELECT '{holder} ' || REPLACE(CAST({column} AS text), '-', ''), {day},
                   ROUND(COALESCE(SUM(ROUND(cost_usd, 10)), 0), 10), 0, COUNT(*) - COUNT(cost_usd)
            FROM tasks_app_usage WHERE {column} IS NOT NULL GROUP BY {groups}
        """


def fill(apps: Any, schema_editor: Any) -> None:
    for statement in statements(schema_editor.connection.vendor):
        schema_editor.execute(statement)


def empty(apps: Any, schema_editor: Any) -> None:
    apps.get_model("tasks_app", "Total").objects.all().delete()
    apps.get_model("tasks_app", "Reservation").objects.update(totalled=False)


class Migration(migrations.Migration):
    dependencies = [("tasks_app", "0006_running_totals")]

    operations = [migrations.RunPython(fill, empty)]
