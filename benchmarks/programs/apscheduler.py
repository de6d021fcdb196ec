"""APScheduler on its SQLAlchemy store. It cannot see jobs that others add, so SIGUSR1 makes it look."""

import signal
import sys

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from benchmarks.programs.callback import THREADS

if __name__ == "__main__":
    scheduler = BackgroundScheduler(
        jobstores={"default": SQLAlchemyJobStore(sys.argv[1])},
        executors={"default": ThreadPoolExecutor(THREADS)},
        timezone="UTC",
    )
    signal.signal(signal.SIGUSR1, lambda *_: scheduler.wakeup())
    scheduler.start()
    print("Ready", flush=True)
    while True:
        signal.pause()
