"""The Celery app behind RedBeat and django-celery-beat, with everything optional turned off."""

import os

from celery import Celery

from benchmarks.programs.callback import post

app = Celery("peer", broker=os.environ["REDIS_URL"], fixups=[])
app.conf.update(
    task_ignore_result=True,
    result_expires=None,
    worker_prefetch_multiplier=128,
    worker_disable_rate_limits=True,
    worker_enable_remote_control=False,
    beat_max_loop_interval=1,
    redbeat_redis_url=os.environ["REDIS_URL"],
    # RedBeat renews its lock between ticks, and a herd is one long tick.
    redbeat_lock_timeout=3600,
)
app.task(name="post")(post)
