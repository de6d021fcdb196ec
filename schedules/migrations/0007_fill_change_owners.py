"""Finds whose schedule each recorded change is about, so that it can be erased with that account."""

from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce


def fill_owners(apps: Any, schema_editor: Any) -> None:
    Change = apps.get_model("schedules", "Change")
    job = apps.get_model("tasks_app", "Job").objects.filter(pk=OuterRef("schedule_id"))
    accounts = apps.get_model("accounts", "Account").objects
    # A deleted schedule was its creator's. If that record is gone too, the earliest actor is the best guess.
    first = Change.objects.filter(schedule_id=OuterRef(OuterRef("schedule_id"))).order_by("pk")
    creator = accounts.filter(name=Subquery(first.values("actor")[:1]))
    Change.objects.update(owner_id=Coalesce(Subquery(job.values("owner")), Subquery(creator.values("pk"))))


class Migration(migrations.Migration):
    dependencies = [("schedules", "0006_change_owner")]

    operations = [migrations.RunPython(fill_owners, migrations.RunPython.noop)]
