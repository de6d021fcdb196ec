"""A small project with Celery and django-celery-beat, which knows nothing of Horus.

`python other_app.py worker` notes what it receives in received.jsonl. `python other_app.py beat NAME...`
writes dump.json, and then has the real scheduler send the named tasks once.
"""

import json
import os
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from pprint import pformat

from celery import Celery

app = Celery("shop", broker=os.environ["SHOP_BROKER"], fixups=[])
app.conf.broker_transport_options = {"global_keyprefix": "shop:"}
app.conf.result_backend = os.environ.get("SHOP_RESULTS")
app.conf.result_backend_transport_options = {"global_keyprefix": "results:"}


@app.task(name="shop.record", bind=True)
def record(self, *args, **kwargs):
    request = self.request
    seen = {
        "id": request.id,
        "call": pformat((args, kwargs), width=1000),
        "headers": request.headers,
        "delivery": request.delivery_info,
        "expires": request.expires,
    }
    with Path("received.jsonl").open("a") as file:
        print(json.dumps(seen), file=file)


class OutOfStock(Exception):
    pass


@app.task(name="shop.sell", bind=True, ignore_result=True)
def sell(self, item):
    """Sells what is in the folder. It notes each try in the file `tries`."""
    with Path("tries").open("a") as file:
        print(item, file=file)
    while Path("closed").exists():
        time.sleep(0.05)
    if not Path(item).exists():
        raise OutOfStock(f"There is no {item}.")
    return {"sold": item, "slot": self.request.get("horus_slot")}


def beat():
    import django
    from django.conf import settings
    from django.core.management import call_command
    from kombu.utils.json import dumps

    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(
        INSTALLED_APPS=["django_celery_beat"],
        DATABASES={"default": database},
        MIGRATION_MODULES={"django_celery_beat": None},
    )
    django.setup()
    from django_celery_beat import models, schedulers

    call_command("migrate", run_syncdb=True, verbosity=0)
    far = datetime(2100, 3, 4, 5, 6, 7, tzinfo=UTC)
    ninety = models.IntervalSchedule.objects.create(every=90, period="minutes")
    tasks = {
        "Отчёт": {
            "crontab": models.CrontabSchedule.objects.create(
                minute="30", hour="8", day_of_month="1-7", day_of_week="mon", timezone="Europe/Rome"
            ),
            "args": dumps([1, "${HOME}", "no", "1e3", far]),
            "kwargs": dumps({"città": None, "${key}": [1.5]}),
            "queue": "reports",
            "priority": 3,
            "headers": dumps({"tenant": "eu"}),
            "expires": far,
        },
        "sync": {"interval": ninety, "start_time": far},
        "routed": {"interval": ninety, "exchange": "reports", "routing_key": "reports"},
        "launch": {"clocked": models.ClockedSchedule.objects.create(clocked_time=far), "one_off": True},
        "paused": {"interval": ninety, "enabled": False},
    }
    for name, fields in tasks.items():
        models.PeriodicTask.objects.create(name=name, task="shop.record", **fields)
    scheduler = schedulers.DatabaseScheduler(app)
    sunset = models.SolarSchedule.objects.create(event="sunset", latitude=41.9, longitude=12.5)
    models.PeriodicTask.objects.create(name="lights", task="shop.record", solar=sunset)
    call_command("dumpdata", "django_celery_beat", output="dump.json")
    for row in models.PeriodicTask.objects.filter(name__in=sys.argv[2:]):
        scheduler.apply_async(schedulers.ModelEntry(row, app), advance=False)


if __name__ == "__main__":
    if sys.argv[1] == "beat":
        beat()
    else:
        app.worker_main(["worker", "-P", "solo", "-Q", "celery,reports", "--without-mingle", "-l", "info"])
