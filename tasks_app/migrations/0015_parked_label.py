from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tasks_app", "0014_answer_links"),
    ]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="stage",
            field=models.CharField(
                blank=True,
                choices=[
                    ("waiting", "Waiting for its time"),
                    ("held", "Held by its disabled schedule"),
                    ("capped", "Waiting for its agent or host to have room"),
                    (
                        "parked",
                        "Waiting for its provider, for room under a budget, or for a worker that has its code",
                    ),
                    ("ready", "Ready for a worker"),
                    ("sent", "Sent to the broker"),
                ],
                max_length=7,
                null=True,
            ),
        ),
    ]
