"""`setup` makes django-celery-beat's tables and one task to copy. `beat` runs its scheduler."""

import os
import sys

import django
import environ
from celery.beat import Service
from django.conf import settings
from django.core.management import call_command

from benchmarks.programs.celery_app import app


def set_up() -> None:
    from django_celery_beat.models import IntervalSchedule, PeriodicTask

    call_command("migrate", verbosity=0)
    daily = IntervalSchedule.objects.create(every=1, period=IntervalSchedule.DAYS)
    PeriodicTask.objects.create(name="original", task="post", interval=daily, enabled=False)


def beat() -> None:
    from django_celery_beat.schedulers import DatabaseScheduler

    service = Service(app, scheduler_cls=DatabaseScheduler)
    # The first tick builds the heap, which must be done before the slot.
    service.scheduler.tick()
    print("Ready", flush=True)
    service.start()


if __name__ == "__main__":
    database = environ.Env.db_url_config(os.environ["DATABASE_URL"]) | {"CONN_MAX_AGE": None}
    settings.configure(
        INSTALLED_APPS=["django_celery_beat"], DATABASES={"default": database}, TIME_ZONE="UTC"
    )
    django.setup()
    {"setup": set_up, "beat": beat}[sys.argv[1]]()
