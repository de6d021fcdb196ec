import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0003_usage_of_renamed_agents"),
    ]

    operations = [
        # Only the field's name changes. The column stays as it is.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameField(
                    model_name="conversation", old_name="messages", new_name="first_messages"
                ),
                migrations.AlterField(
                    model_name="conversation",
                    name="first_messages",
                    field=models.JSONField(
                        blank=True,
                        db_column="messages",
                        default=list,
                        help_text="Those that 0.1.0 stored, all in one value.",
                    ),
                ),
            ]
        ),
        migrations.AddField(
            model_name="agent",
            name="context_tokens",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="model_settings",
            field=models.JSONField(blank=True, db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name="agent",
            name="requests_per_minute",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="resume",
            field=models.BooleanField(db_default=True, default=True),
        ),
        migrations.AddField(
            model_name="run",
            name="resumes",
            field=models.PositiveIntegerField(
                db_default=0, help_text="How often it went on after losing its worker."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="resumes_left",
            field=models.PositiveSmallIntegerField(
                blank=True, help_text="Until it finishes another step. Empty if it cannot resume.", null=True
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="waiting_for",
            field=models.CharField(
                blank=True, choices=[("provider", "Provider"), ("budget", "Budget")], max_length=8, null=True
            ),
        ),
        migrations.CreateModel(
            name="ConversationMessage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "conversation",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("body", models.TextField()),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="added_messages",
                        to="tasks_app.conversation",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="parked_until",
            field=models.DateTimeField(blank=True, help_text="Unless it is recalled sooner.", null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="provider_wait_ms",
            field=models.PositiveBigIntegerField(
                db_default=0, help_text="How long it waited for providers before its present wait."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="waiting_since",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="run",
            name="stage",
            field=models.CharField(
                blank=True,
                choices=[
                    ("waiting", "Waiting for its time"),
                    ("held", "Held by its disabled schedule"),
                    ("capped", "Waiting for its agent or host to have room"),
                    ("parked", "Waiting for its provider or for room under a budget"),
                    ("ready", "Ready for a worker"),
                    ("sent", "Sent to the broker"),
                ],
                max_length=7,
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("stage", "parked")), fields=["parked_until"], name="parked_runs"
            ),
        ),
    ]
