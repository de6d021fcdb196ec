from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("schedules", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="version",
            field=models.PositiveBigIntegerField(
                db_default=1, default=1, help_text="Goes up with each edit or suspension."
            ),
        ),
    ]
