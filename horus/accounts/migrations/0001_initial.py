import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import horus.core.ids
import horus.core.outbound.signing


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Tenant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                ("name", models.CharField(max_length=200, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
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
                ("name", models.CharField(max_length=500, unique=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("person", "Person"), ("app", "App"), ("operator", "Operator")],
                        default="person",
                        max_length=10,
                    ),
                ),
                ("email", models.EmailField(blank=True, max_length=254)),
                ("is_active", models.BooleanField(default=True, verbose_name="active")),
                (
                    "subject",
                    models.CharField(
                        blank=True,
                        help_text="Who this is at the host's login; empty if local.",
                        max_length=255,
                        null=True,
                    ),
                ),
                (
                    "callback_prefixes",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Its callbacks must lie under one of these. None turns them off.",
                    ),
                ),
                ("secret", models.CharField(default=horus.core.outbound.signing.new_secret, max_length=100)),
                ("previous_secret", models.CharField(blank=True, max_length=100)),
                ("secret_rotated_at", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True, related_name="accounts", to="auth.group", verbose_name="roles"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="accounts",
                        to="accounts.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=horus.core.ids.new_id, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "prefix",
                    models.CharField(help_text="The start of the key, to recognise it by.", max_length=20),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="keys",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind__in", ["person", "app", "operator"])), name="account_kind_is_known"
            ),
        ),
        migrations.AddConstraint(
            model_name="account",
            constraint=models.UniqueConstraint(fields=("tenant", "subject"), name="one_account_per_identity"),
        ),
    ]
