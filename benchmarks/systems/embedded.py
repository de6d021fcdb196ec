"""Horus as one `horus serve`, on SQLite."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime

from benchmarks.lab import Lab, running
from benchmarks.meter import Roles
from benchmarks.systems.base import System, in_time, names_of
from benchmarks.systems.horus import NOTHING_ACTIVE, daily_at, use_defaults
from tests.support.deployment import Embedded
from tests.support.waiting import wait_for


class EmbeddedHorus(System):
    def __init__(self, lab: Lab, deployment: Embedded, pid: int, database: sqlite3.Connection) -> None:
        super().__init__(lab)
        self.deployment, self._pid, self._database = deployment, pid, database

    @property
    def roles(self) -> Roles:
        return {"serve": [self._pid]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        moment = f"{datetime.fromtimestamp(slot, UTC):%Y-%m-%d %H:%M:%S}"
        with self._database:
            self._database.execute(
                "UPDATE schedules_schedule SET cron = ?, next_run_at = ?, wake_at = ?, needs_pruning = 0 "
                "WHERE job_id IN "
                "(SELECT id FROM tasks_app_job WHERE name IN (SELECT value FROM json_each(?)))",
                [daily_at(slot), moment, moment, json.dumps(names_of(numbers))],
            )
            if not (placed := in_time(slot)):
                self._database.rollback()
        return placed

    def conclude(self, complete: bool) -> float:
        wait_for(lambda: self._database.execute(NOTHING_ACTIVE).fetchall()[0][0], 120, "runs did not end")
        return time.time()


@contextmanager
def serving(lab: Lab) -> Iterator[EmbeddedHorus]:
    deployment = Embedded(lab.new_folder())
    use_defaults(deployment)
    with running(deployment):
        pid = deployment.serve().pid
        with closing(sqlite3.connect(deployment.folder / "data/horus.sqlite3", timeout=60)) as database:
            yield EmbeddedHorus(lab, deployment, pid, database)
