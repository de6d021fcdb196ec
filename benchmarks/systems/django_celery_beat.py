"""django-celery-beat with one prefork worker."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from benchmarks.lab import Database, Lab, running
from benchmarks.meter import Roles
from benchmarks.processes import call, kill, launch
from benchmarks.seeding import copy_row, literal, tidy
from benchmarks.systems import celery
from benchmarks.systems.base import DAY, System
from tests.support.deployment import Deployment, Process

TABLE = "django_celery_beat_periodictask"


class DjangoCeleryBeat(System):
    placing_seconds = 300e-6
    starting_seconds = 1

    def __init__(self, lab: Lab, deployment: Deployment, database: Database) -> None:
        super().__init__(lab)
        self._deployment, self._database = deployment, database
        self._worker = celery.spawn_worker(deployment, "--pool=prefork", "--concurrency=2")
        self._beats: list[Process] = []
        call(deployment, "django_beat", "setup")

    @property
    def roles(self) -> Roles:
        return {"beat": [self._beats[-1].pid], "worker": [self._worker.pid]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        # A running beat would write its own idea of the last runs over these.
        kill(*self._beats)
        self._database.execute(f"DELETE FROM {TABLE} WHERE enabled")
        changes = {
            "name": "'job-' || n",
            "args": f"json_build_array({literal(self.lab.receiver.url)}, 'job-' || n, {slot})::text",
            "last_run_at": f"to_timestamp({slot - DAY})",
            "enabled": "true",
        }
        copy_row(self._database, TABLE, "NOT enabled", f"unnest({literal(list(numbers))}) n", changes)
        tidy(self._database)
        self._beats.append(launch(self._deployment, "django_beat", "beat"))
        return time.time() < slot

    def conclude(self, complete: bool) -> None:
        # Beat is what limits it, so the worker has no backlog to drop.
        if not complete:
            kill(*self._beats)


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    lab.empty_redis()
    with lab.database() as (url, database):
        deployment = Deployment(lab.new_folder(), REDIS_URL=lab.redis.url(), DATABASE_URL=url)
        with running(deployment):
            yield DjangoCeleryBeat(lab, deployment, database)
