from django.db import migrations, models

import horus.core.db.encrypted_fields


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0011_inputs_and_backfills"),
    ]

    operations = [
        migrations.CreateModel(
            name="Publication",
            fields=[
                ("id", models.UUIDField(editable=False, primary_key=True, serialize=False)),
                ("kinds", models.JSONField(help_text="The queues that its worker takes.")),
                ("project", models.TextField(blank=True, help_text="Its HORUS_TASK_SETTINGS.")),
                ("handlers", models.JSONField()),
                ("tools", models.JSONField()),
                ("schedules", horus.core.db.encrypted_fields.EncryptedJSONField()),
                ("seen_at", models.DateTimeField()),
            ],
        ),
    ]
