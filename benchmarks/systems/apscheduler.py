"""APScheduler with its SQLAlchemy store on PostgreSQL, a thread pool and no misfire limit."""

import pickle
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import psycopg
from apscheduler.schedulers.background import BackgroundScheduler

from benchmarks.lab import Database, Lab, running
from benchmarks.meter import Roles
from benchmarks.processes import kill, launch
from benchmarks.programs.callback import post
from benchmarks.seeding import tidy
from benchmarks.systems.base import System, in_time, names_of
from tests.support.deployment import Deployment


class APScheduler(System):
    placing_seconds = 120e-6

    def __init__(self, lab: Lab, deployment: Deployment, url: str, database: Database) -> None:
        super().__init__(lab)
        self._deployment, self._database = deployment, database
        self._url = url.replace("postgresql:", "postgresql+psycopg:")
        self._process = launch(deployment, "apscheduler", self._url)

    @property
    def roles(self) -> Roles:
        return {"scheduler": [self._process.pid]}

    def rest(self) -> None:
        tidy(self._database)

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        at, url = datetime.fromtimestamp(slot, UTC), self.lab.receiver.url
        original = BackgroundScheduler(timezone=UTC).add_job(
            post,
            "cron",
            [url, "original", slot],
            **{unit: getattr(at, unit) for unit in ("hour", "minute", "second")},
            next_run_time=at,
            misfire_grace_time=None,
            coalesce=True,
            max_instances=1,
        )
        state = original.__getstate__()
        with self._database.transaction(), self._database.cursor() as cursor:
            cursor.execute("TRUNCATE apscheduler_jobs")
            with cursor.copy("COPY apscheduler_jobs (id, next_run_time, job_state) FROM STDIN") as rows:
                for name in names_of(numbers):
                    job = state | {"id": name, "args": (url, name, slot)}
                    rows.write_row([name, slot, pickle.dumps(job, pickle.HIGHEST_PROTOCOL)])
            cursor.execute("ANALYZE apscheduler_jobs")
            if not (placed := in_time(slot)):
                raise psycopg.Rollback
        self._process.signal(signal.SIGUSR1)
        return placed

    def conclude(self, complete: bool) -> None:
        if not complete:
            kill(self._process)
            self._database.execute("TRUNCATE apscheduler_jobs")
            self._process = launch(self._deployment, "apscheduler", self._url)


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    deployment = Deployment(lab.new_folder())
    with lab.database() as (url, database), running(deployment):
        yield APScheduler(lab, deployment, url, database)
