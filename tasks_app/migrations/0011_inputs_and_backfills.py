from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0010_events"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="task",
            name="one_task_per_slot",
        ),
        migrations.AddField(
            model_name="job",
            name="retry_backoff",
            field=models.FloatField(db_default=1.0, default=1.0),
        ),
        migrations.AddField(
            model_name="task",
            name="backfill",
            field=models.PositiveIntegerField(
                db_default=0, help_text="Which of its schedule's backfills made it, counting from 1."
            ),
        ),
        migrations.AddField(
            model_name="task",
            name="input_json",
            field=models.TextField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="task",
            name="trigger",
            field=models.CharField(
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
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("job", "slot", "backfill"), name="one_task_per_slot"),
        ),
    ]
