import django.db.models.deletion
from django.db import migrations, models

import horus.core.db.encrypted_fields


class Migration(migrations.Migration):
    dependencies = [
        ("schedules", "0008_failed_runs_and_pauses"),
        ("tasks_app", "0011_inputs_and_backfills"),
    ]

    operations = [
        migrations.CreateModel(
            name="Backfill",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="backfill",
                        serialize=False,
                        to="tasks_app.job",
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField()),
                ("cron", models.CharField(max_length=500)),
                ("timezone", models.CharField(max_length=64)),
                ("counted_from", models.DateTimeField(blank=True, null=True)),
                ("skip_dates", models.JSONField(blank=True, default=list)),
                ("holidays", models.CharField(blank=True, max_length=64, null=True)),
                ("slots", models.PositiveIntegerField()),
                ("started", models.PositiveIntegerField(default=0, help_text="How many slots have a task.")),
                (
                    "next_slot",
                    models.DateTimeField(
                        blank=True, help_text="Empty once none is left to start.", null=True
                    ),
                ),
                ("failed", models.PositiveIntegerField(default=0)),
                ("failed_slots", models.JSONField(blank=True, default=list, help_text="The first of them.")),
                ("is_cancelled", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="InboxItem",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("cron", "Cron"),
                            ("manual", "Manual"),
                            ("api", "API"),
                            ("chat", "Chat"),
                            ("delivery", "Delivery"),
                            ("webhook", "Webhook"),
                            ("after", "After another"),
                            ("backfill", "Backfill"),
                        ],
                        max_length=10,
                    ),
                ),
                ("input_json", models.TextField()),
                ("size", models.PositiveIntegerField(help_text="Of the JSON, in bytes.")),
                (
                    "is_new",
                    models.BooleanField(help_text="It came without the job's lock, and has yet to wake it."),
                ),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        help_text="A digest of the sender's id, or of an Idempotency-Key.", max_length=64
                    ),
                ),
                ("input_id", models.UUIDField()),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="schedule",
            name="after",
            field=models.ForeignKey(
                blank=True,
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="followers",
                to="tasks_app.job",
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="after_on",
            field=models.CharField(
                choices=[("success", "succeeds"), ("failure", "fails"), ("always", "ends")],
                db_default="success",
                default="success",
                max_length=7,
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="batch_secs",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="schedule",
            name="delayed_until",
            field=models.DateTimeField(
                blank=True,
                help_text="A backfill delayed the slots up to this time, so each of them runs.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="holidays",
            field=models.CharField(blank=True, max_length=64, null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="last_input_at",
            field=models.DateTimeField(blank=True, help_text="When inputs last made a task.", null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="paused_until",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="pending_at",
            field=models.DateTimeField(
                blank=True, help_text="When an input or a slot of its backfill may next start.", null=True
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="skip_dates",
            field=models.JSONField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="webhook",
            field=models.CharField(
                blank=True,
                choices=[
                    ("standard", "Standard Webhooks"),
                    ("github", "GitHub"),
                    ("stripe", "Stripe"),
                    ("token", "Bearer token"),
                ],
                max_length=8,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="schedule",
            name="webhook_secret",
            field=horus.core.db.encrypted_fields.EncryptedTextField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="cron",
            field=models.CharField(blank=True, help_text="Empty if it has no clock.", max_length=500),
        ),
        migrations.AlterField(
            model_name="schedule",
            name="trouble",
            field=models.CharField(
                blank=True,
                choices=[
                    ("failing", "Failing"),
                    ("missing", "Missing slots"),
                    ("budget", "Out of budget"),
                    ("suspended", "Suspended"),
                    ("full", "Inbox full"),
                ],
                help_text="What it last alerted of, until it recovers.",
                max_length=9,
                null=True,
            ),
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(
                condition=models.Q(("after__isnull", False)), fields=["after"], name="followers"
            ),
        ),
        migrations.AddField(
            model_name="inboxitem",
            name="job",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="inbox",
                to="tasks_app.job",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="job",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="receipts",
                to="tasks_app.job",
            ),
        ),
        migrations.AddIndex(
            model_name="inboxitem",
            index=models.Index(fields=["job", "id"], name="inbox_in_order"),
        ),
        migrations.AddIndex(
            model_name="inboxitem",
            index=models.Index(condition=models.Q(("is_new", True)), fields=["id"], name="new_inputs"),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=models.UniqueConstraint(fields=("job", "key"), name="one_receipt_per_key"),
        ),
    ]
