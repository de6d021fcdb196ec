import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import horus.core.ids
import tasks_app.models.agents


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=horus.core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                ("description", models.TextField(blank=True, help_text="Shown to those who may use it.")),
                ("instructions", models.TextField(blank=True)),
                ("model", models.CharField(max_length=200)),
                ("base_url", models.CharField(blank=True, max_length=2000)),
                (
                    "api_key_env",
                    models.CharField(
                        blank=True, help_text="The name of a variable, not a key.", max_length=200
                    ),
                ),
                (
                    "input_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="USD per million tokens.",
                        max_digits=14,
                        null=True,
                    ),
                ),
                (
                    "output_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="USD per million tokens.",
                        max_digits=14,
                        null=True,
                    ),
                ),
                (
                    "cache_read_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="USD per million tokens.",
                        max_digits=14,
                        null=True,
                    ),
                ),
                (
                    "cache_write_price",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="USD per million tokens.",
                        max_digits=14,
                        null=True,
                    ),
                ),
                ("fallbacks", models.JSONField(blank=True, default=list)),
                ("max_steps", models.PositiveIntegerField(default=25)),
                ("max_output_tokens", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "max_concurrency",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="How many of its runs may work at once, on all workers together.",
                        null=True,
                    ),
                ),
                ("tools", models.JSONField(blank=True, default=list)),
                (
                    "needs_approval",
                    models.JSONField(
                        blank=True, default=list, help_text="Tools that wait for a person's yes."
                    ),
                ),
                (
                    "outcome_tools",
                    models.BooleanField(
                        default=True,
                        help_text="Offer nothing_to_report and report_failure. Off for models without tools.",
                    ),
                ),
                ("mcp_servers", models.JSONField(blank=True, default=list, verbose_name="MCP servers")),
                (
                    "fetch_networks",
                    models.JSONField(
                        blank=True, default=list, help_text="Non-public networks for fetch_url."
                    ),
                ),
                ("active", models.BooleanField(default=True)),
                (
                    "tenants",
                    models.JSONField(
                        blank=True,
                        default=tasks_app.models.agents.default_tenants,
                        help_text='Who may use it; "*" is all.',
                    ),
                ),
                (
                    "roles",
                    models.JSONField(
                        blank=True, default=list, help_text="If any are listed, a user needs one of them."
                    ),
                ),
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
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=horus.core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                (
                    "url",
                    models.TextField(
                        help_text="An Apprise URL. It is a secret, and is never shown whole.",
                        verbose_name="URL",
                    ),
                ),
                (
                    "tenants",
                    models.JSONField(
                        blank=True,
                        default=tasks_app.models.agents.default_tenants,
                        help_text='Who may use it; "*" is all.',
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("role", models.CharField(choices=[("beat", "Beat"), ("worker", "Worker")], max_length=6)),
                ("host", models.CharField(max_length=255)),
                ("pid", models.PositiveIntegerField()),
                (
                    "duties",
                    models.JSONField(
                        default=list, help_text="A worker's queues; for a beat, whether it fires."
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("seen_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "processes",
            },
        ),
        migrations.CreateModel(
            name="Reservation",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("run_id", models.UUIDField()),
                (
                    "forfeited",
                    models.BooleanField(
                        default=False, help_text="Its call was given up, or reported no usage."
                    ),
                ),
                ("schedule_id", models.UUIDField(blank=True, null=True)),
                ("owner_id", models.BigIntegerField()),
                ("tenant_id", models.BigIntegerField()),
                ("cost_usd", models.DecimalField(decimal_places=10, max_digits=18)),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=horus.core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("title", models.CharField(max_length=200)),
                (
                    "unattended",
                    models.BooleanField(
                        default=False, help_text="Begun by a schedule or a one-off, not in a chat."
                    ),
                ),
                ("messages", models.JSONField(blank=True, default=list)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="conversations",
                        to="tasks_app.agent",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="conversations",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                (
                    "daily_budget_usd",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="Empty is no limit.",
                        max_digits=14,
                        null=True,
                        verbose_name="daily budget (USD)",
                    ),
                ),
                (
                    "monthly_budget_usd",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="Empty is no limit.",
                        max_digits=14,
                        null=True,
                        verbose_name="monthly budget (USD)",
                    ),
                ),
                (
                    "id",
                    models.UUIDField(
                        default=horus.core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("schedule", "Schedule"),
                            ("one_off", "One-off"),
                            ("conversation", "Conversation"),
                            ("delivery", "Delivery"),
                        ],
                        max_length=12,
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("description", models.TextField(blank=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("agent", "Agent"), ("http", "Callback"), ("task", "Handler")], max_length=10
                    ),
                ),
                ("prompt", models.TextField(blank=True)),
                (
                    "gate",
                    models.CharField(
                        blank=True, help_text="A handler that runs first.", max_length=200, null=True
                    ),
                ),
                (
                    "remember",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="How many past reports the agent sees."
                    ),
                ),
                ("output_schema", models.JSONField(blank=True, null=True)),
                (
                    "max_cost_usd",
                    models.DecimalField(
                        blank=True,
                        decimal_places=6,
                        help_text="Empty is no limit.",
                        max_digits=14,
                        null=True,
                        verbose_name="cost limit of a run (USD)",
                    ),
                ),
                ("handler_url", models.TextField(blank=True)),
                ("method", models.CharField(default="POST", max_length=7)),
                ("headers", models.JSONField(blank=True, null=True)),
                ("body", models.JSONField(blank=True, null=True)),
                ("handler", models.CharField(blank=True, max_length=200)),
                ("payload", models.JSONField(blank=True, null=True)),
                ("deliver_to", models.JSONField(blank=True, null=True)),
                ("timeout_secs", models.PositiveIntegerField(default=300)),
                (
                    "max_attempts",
                    models.PositiveIntegerField(blank=True, help_text="Empty is unlimited.", null=True),
                ),
                ("retry_delay_secs", models.PositiveIntegerField(default=30)),
                (
                    "held",
                    models.BooleanField(
                        default=False, help_text="Retries of its slots wait until it is released."
                    ),
                ),
                (
                    "keeps_slots",
                    models.BooleanField(
                        default=False,
                        help_text="A slot that its owner cannot run now waits, instead of being dropped.",
                    ),
                ),
                ("idempotency_key", models.CharField(blank=True, max_length=255, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="jobs",
                        to="tasks_app.agent",
                    ),
                ),
                (
                    "conversation",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="job",
                        to="tasks_app.conversation",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="jobs",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="conversation",
            name="source",
            field=models.ForeignKey(
                blank=True,
                help_text="What began it.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="conversations",
                to="tasks_app.job",
            ),
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="reports",
                        to="tasks_app.job",
                    ),
                ),
            ],
            options={
                "verbose_name": "remembered report",
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("agent", "Agent"), ("http", "Callback"), ("task", "Handler")], max_length=10
                    ),
                ),
                ("attempt", models.PositiveIntegerField(db_default=1)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("interrupted", "Interrupted"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_default="queued",
                        max_length=12,
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("waiting", "Waiting for its time"),
                            ("held", "Held by its disabled schedule"),
                            ("capped", "Waiting for its agent or host to have room"),
                            ("ready", "Ready for a worker"),
                            ("sent", "Sent to the broker"),
                        ],
                        max_length=7,
                        null=True,
                    ),
                ),
                ("due_at", models.DateTimeField()),
                ("sent_at", models.DateTimeField(blank=True, null=True)),
                (
                    "lease",
                    models.UUIDField(
                        blank=True, help_text="The worker process that runs it, or ran it.", null=True
                    ),
                ),
                ("deadline", models.DateTimeField(blank=True, null=True)),
                ("cancel_requested", models.BooleanField(db_default=False)),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("worked_ms", models.PositiveIntegerField(db_default=0)),
                (
                    "request",
                    models.TextField(blank=True, help_text="A callback's method and masked URL.", null=True),
                ),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[("report", "Report"), ("nothing", "Nothing"), ("failed", "Failed")],
                        max_length=7,
                        null=True,
                    ),
                ),
                ("output", models.JSONField(blank=True, null=True)),
                ("error", models.TextField(blank=True, null=True)),
                ("thread_id", models.UUIDField(blank=True, null=True)),
                ("question", models.TextField(blank=True, null=True)),
                (
                    "awaiting",
                    models.CharField(
                        blank=True,
                        choices=[("answer", "Answer"), ("approval", "Approval")],
                        max_length=8,
                        null=True,
                    ),
                ),
                ("paused_at", models.DateTimeField(blank=True, null=True)),
                ("answer", models.JSONField(blank=True, null=True)),
                (
                    "checkpoint",
                    models.JSONField(blank=True, help_text="What its executor needs to go on.", null=True),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="runs",
                        to="tasks_app.job",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("model", "Model"),
                            ("tool", "Tool"),
                            ("http", "HTTP"),
                            ("handler", "Handler"),
                            ("log", "Log"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("duration_ms", models.PositiveIntegerField(default=0)),
                ("input", models.JSONField(blank=True, null=True)),
                ("output", models.JSONField(blank=True, null=True)),
                ("error", models.TextField(blank=True, null=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="tasks_app.run"
                    ),
                ),
            ],
            options={
                "verbose_name": "trace step",
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("agent", "Agent"),
                            ("http", "Callback"),
                            ("task", "Handler"),
                            ("delivery", "Delivery"),
                        ],
                        max_length=10,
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
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("error", "Error"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_default="pending",
                        max_length=10,
                    ),
                ),
                ("slot", models.DateTimeField(blank=True, null=True)),
                (
                    "message",
                    models.TextField(
                        blank=True, db_default="", help_text="What was said, in a conversation's turn."
                    ),
                ),
                (
                    "parent_id",
                    models.UUIDField(blank=True, help_text="The task that a delivery tells of.", null=True),
                ),
                (
                    "trial",
                    models.BooleanField(
                        db_default=False, help_text="It sends nothing, and leaves memory alone."
                    ),
                ),
                (
                    "trace_id",
                    models.UUIDField(blank=True, help_text="Its latest run that started.", null=True),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("missed", "Missed"),
                            ("overlap", "Overlap"),
                            ("rescheduled", "Rescheduled"),
                            ("disabled", "Disabled"),
                            ("suspended", "Suspended"),
                            ("owner_unavailable", "Owner Unavailable"),
                            ("awaiting_answer", "Awaiting Answer"),
                            ("budget", "Budget"),
                        ],
                        max_length=20,
                        null=True,
                    ),
                ),
                ("last_slot", models.DateTimeField(blank=True, null=True)),
                ("missed_slots", models.PositiveBigIntegerField(db_default=0)),
                ("missed_slots_exact", models.BooleanField(db_default=True)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                (
                    "job",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tasks",
                        to="tasks_app.job",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="task",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="tasks_app.task"
            ),
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("run_id", models.UUIDField(db_index=True)),
                ("schedule_id", models.UUIDField(blank=True, null=True)),
                ("schedule_name", models.CharField(blank=True, max_length=200)),
                ("owner_id", models.BigIntegerField()),
                ("owner_name", models.CharField(max_length=500)),
                ("tenant_id", models.BigIntegerField()),
                ("agent", models.CharField(max_length=200)),
                ("model", models.TextField()),
                ("input_tokens", models.PositiveBigIntegerField(default=0)),
                ("output_tokens", models.PositiveBigIntegerField(default=0)),
                ("cache_read_tokens", models.PositiveBigIntegerField(default=0)),
                ("cache_write_tokens", models.PositiveBigIntegerField(default=0)),
                (
                    "cost_usd",
                    models.DecimalField(
                        blank=True,
                        decimal_places=10,
                        help_text="Empty where the price is unknown.",
                        max_digits=18,
                        null=True,
                    ),
                ),
                ("created_at", models.DateTimeField(db_index=True)),
            ],
            options={
                "verbose_name_plural": "usage",
                "indexes": [
                    models.Index(fields=["schedule_id", "created_at"], name="usage_by_schedule"),
                    models.Index(fields=["owner_id", "created_at"], name="usage_by_owner"),
                    models.Index(fields=["tenant_id", "created_at"], name="usage_by_tenant"),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(fields=["owner", "origin", "id"], name="jobs_by_owner"),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind__in", ["agent", "http", "task"])), name="job_kind_is_known"
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("origin", "schedule")),
                fields=("owner", "name"),
                name="schedule_names_are_unique",
            ),
        ),
        migrations.AddConstraint(
            model_name="job",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("owner", "idempotency_key"),
                name="idempotency_keys_are_unique",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                condition=models.Q(("unattended", False)), fields=["owner", "id"], name="chats_by_owner"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(fields=["owner", "id"], name="tasks_by_owner"),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("trigger", "delivery")), fields=["created_at"], name="deliveries_by_age"
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("parent_id__isnull", False)),
                fields=["parent_id"],
                name="deliveries_by_parent",
            ),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("trigger", "api")), fields=["created_at"], name="one_offs_by_age"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["pending", "running", "completed", "error", "cancelled"])),
                name="task_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("job", "slot"), name="one_task_per_slot"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["owner", "id"], name="runs_by_owner"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("stage", "waiting")), fields=["due_at"], name="waiting_runs"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("stage", "ready")), fields=["kind", "owner", "id"], name="ready_runs"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("stage", "capped")), fields=["id"], name="capped_runs"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("stage", "sent")), fields=["sent_at"], name="sent_runs"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status", "running")), fields=["lease"], name="running_runs"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("status", "paused")), fields=["job"], name="paused_runs"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "status__in",
                        ["queued", "running", "paused", "succeeded", "failed", "interrupted", "cancelled"],
                    )
                ),
                name="run_status_is_known",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "queued"), ("status", "running"), _connector="OR"),
                fields=("job",),
                name="one_active_run_per_job",
            ),
        ),
    ]
