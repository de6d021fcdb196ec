import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0004_resumable_runs"),
    ]

    operations = [
        migrations.CreateModel(
            name="JobState",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="state",
                        serialize=False,
                        to="tasks_app.job",
                    ),
                ),
                ("value", models.TextField()),
            ],
            options={
                "verbose_name": "schedule's state",
            },
        ),
        migrations.AddField(
            model_name="job",
            name="is_metered",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.CreateModel(
            name="RecordedCall",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("request_digest", models.CharField(max_length=64)),
                ("content_type", models.TextField()),
                ("body", models.BinaryField()),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="recorded_calls",
                        to="tasks_app.task",
                    ),
                ),
            ],
        ),
    ]
