from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0005_metered_handlers"),
    ]

    operations = [
        migrations.CreateModel(
            name="Total",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "holder", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "holder",
                    models.CharField(
                        help_text="A tenant, an account, a schedule or a run, with its id.", max_length=50
                    ),
                ),
                ("day", models.DateField(help_text="In UTC. A run has one row, on the calendar's last day.")),
                ("spent_usd", models.DecimalField(decimal_places=10, max_digits=28)),
                ("written_off_usd", models.DecimalField(decimal_places=10, max_digits=28)),
                ("unpriced_calls", models.BigIntegerField()),
            ],
        ),
        migrations.AddField(
            model_name="reservation",
            name="totalled",
            field=models.BooleanField(db_default=False, help_text="The totals hold it, as written off."),
        ),
        migrations.AddField(
            model_name="task",
            name="budget",
            field=models.TextField(blank=True, help_text="For the reason `budget`, which one.", null=True),
        ),
        migrations.AddField(
            model_name="task",
            name="budget_lifts_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddIndex(
            model_name="reservation",
            index=models.Index(
                condition=models.Q(("totalled", False)), fields=["run_id"], name="untotalled_reservations"
            ),
        ),
        migrations.AddIndex(
            model_name="usage",
            index=models.Index(
                models.F("tenant_id"),
                models.F("agent"),
                models.Func("model", template="SUBSTR(%(expressions)s, 1, 200)"),
                models.F("created_at"),
                name="usage_by_model",
            ),
        ),
    ]
