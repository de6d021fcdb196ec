import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tasks_app", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Change",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("schedule_id", models.UUIDField(db_index=True)),
                ("schedule_name", models.CharField(max_length=200)),
                ("actor", models.CharField(max_length=500)),
                (
                    "way",
                    models.CharField(
                        choices=[
                            ("api", "API"),
                            ("admin", "Admin"),
                            ("console", "Member page"),
                            ("cli", "Command line"),
                            ("file", "Applied file"),
                            ("tool", "An agent's tool"),
                            ("python", "Python"),
                        ],
                        max_length=10,
                        verbose_name="way in",
                    ),
                ),
                (
                    "action",
                    models.CharField(
                        choices=[("created", "Created"), ("changed", "Changed"), ("deleted", "Deleted")],
                        max_length=7,
                    ),
                ),
                ("fields", models.JSONField(blank=True, default=list)),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="schedule",
                        serialize=False,
                        to="tasks_app.job",
                    ),
                ),
                ("cron", models.CharField(max_length=500)),
                ("timezone", models.CharField(max_length=64)),
                ("starts_at", models.DateTimeField(blank=True, null=True)),
                ("ends_at", models.DateTimeField(blank=True, null=True)),
                (
                    "counted_from",
                    models.DateTimeField(blank=True, help_text="For an interval, its start.", null=True),
                ),
                ("jitter_secs", models.PositiveIntegerField(default=0)),
                (
                    "offset_secs",
                    models.PositiveIntegerField(default=0, help_text="Its own share of the jitter."),
                ),
                (
                    "catch_up_policy",
                    models.CharField(
                        choices=[
                            ("coalesce", "Run once for all missed slots"),
                            ("all", "Run every missed slot, in order"),
                            ("skip", "Skip missed slots"),
                        ],
                        default="coalesce",
                        max_length=8,
                    ),
                ),
                (
                    "overlap",
                    models.CharField(
                        choices=[
                            ("skip", "Skip a slot that comes while it is busy"),
                            ("wait", "Keep the slot due until it is free"),
                        ],
                        default="skip",
                        max_length=4,
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                ("suspended_reason", models.TextField(blank=True, null=True)),
                ("alert_to", models.JSONField(blank=True, null=True)),
                (
                    "trouble",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("failing", "Failing"),
                            ("missing", "Missing slots"),
                            ("budget", "Out of budget"),
                            ("suspended", "Suspended"),
                        ],
                        help_text="What it last alerted of, until it recovers.",
                        max_length=9,
                        null=True,
                    ),
                ),
                ("troubled_at", models.DateTimeField(blank=True, null=True)),
                (
                    "applied_from",
                    models.TextField(blank=True, help_text="The file whose `horus apply` made it."),
                ),
                (
                    "templates",
                    models.JSONField(
                        blank=True, help_text="Fields as a file wrote them with variables.", null=True
                    ),
                ),
                (
                    "entry_cron",
                    models.CharField(
                        blank=True,
                        help_text="For an entry, the expression as it was registered.",
                        max_length=500,
                        null=True,
                    ),
                ),
                (
                    "next_run_at",
                    models.DateTimeField(help_text="The first slot that has been neither run nor dropped."),
                ),
                (
                    "wake_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="When beat looks next; empty while it is disabled or waits to be free.",
                        null=True,
                    ),
                ),
                (
                    "owner_id",
                    models.BigIntegerField(
                        help_text="A copy of the job's, so that beat can pass over a herd."
                    ),
                ),
                ("partition", models.PositiveSmallIntegerField(default=0)),
                ("needs_pruning", models.BooleanField(default=False)),
                ("last_run_at", models.DateTimeField(blank=True, null=True)),
                ("last_success_at", models.DateTimeField(blank=True, null=True)),
                ("last_success_slot", models.DateTimeField(blank=True, null=True)),
                ("last_trace_id", models.UUIDField(blank=True, null=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("wake_at__isnull", False)),
                        fields=["partition", "wake_at", "owner_id"],
                        name="wakeful",
                    ),
                    models.Index(
                        condition=models.Q(("needs_pruning", True)), fields=["job"], name="unpruned"
                    ),
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("catch_up_policy__in", ["coalesce", "all", "skip"])),
                        name="catch_up_policy_is_known",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("overlap__in", ["skip", "wait"])), name="overlap_is_known"
                    ),
                    models.CheckConstraint(condition=models.Q(("partition__lt", 8)), name="partition_exists"),
                ],
            },
        ),
    ]
