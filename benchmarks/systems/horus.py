"""Horus on PostgreSQL and Redis, as `horus beat` and `horus worker`. An app owns the schedules."""

import json
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http.client import HTTPConnection
from typing import Any

import psycopg

from benchmarks.lab import Database, Lab, running
from benchmarks.meter import Roles
from benchmarks.processes import call
from benchmarks.seeding import Seeder, tidy
from benchmarks.systems.base import DAY, WARM_UP, System, in_time, names_of
from tests.support.deployment import Deployment, Scaled
from tests.support.servers.services import HOST
from tests.support.waiting import wait_for

TEMPLATE = "horus_template"
NOTHING_ACTIVE = (
    "SELECT NOT EXISTS (SELECT 1 FROM tasks_app_run WHERE status = 'queued' OR status = 'running')"
)
# As many as RedBeat has. A Python process uses one core at most.
WORKERS = ("worker", "worker")
# The slowest rate, in callbacks a second, that a large herd is given the time for.
SLOWEST_RATE = 600
REQUESTS = 3


@dataclass(frozen=True)
class Originals:
    schedule_id: str
    neighbour_id: int
    app_key: str
    operator_key: str
    cookie: str
    partitions: int
    runs_kept: int


def daily_at(moment: float) -> str:
    at = datetime.fromtimestamp(moment, UTC)
    return f"{at.second} {at.minute} {at.hour} * * *"


def far_off() -> str:
    return daily_at(time.time() + DAY / 2)


def entries(lab: Lab, numbers: Sequence[int]) -> list[dict[str, str]]:
    return [{"name": name, "cron": far_off(), "handler_url": lab.receiver.url} for name in names_of(numbers)]


def use_defaults(deployment: Deployment) -> None:
    for name in ("HORUS_TASK_PATH", "HORUS_TASK_MODULES", "SCHEDULE_ROLES"):
        del deployment.env[name]
    deployment.env["HORUS_CALLBACK_NETWORKS"] = "127.0.0.1/32"


class Horus(System):
    def __init__(self, lab: Lab, deployment: Scaled, database: Database, originals: Originals) -> None:
        super().__init__(lab)
        self.deployment, self.database, self.originals = deployment, database, originals
        self.seeder = Seeder(database, originals.partitions)
        self._processes: dict[str, list[int]] = {}

    @property
    def roles(self) -> Roles:
        return {role: pids for role, pids in self._processes.items() if role != "web"}

    def start(self, *roles: str, **variables: str) -> None:
        for role, process in zip(roles, self.deployment.start(*roles, **variables), strict=True):
            self._processes.setdefault(role, []).append(process.pid)

    def add_schedules(self, numbers: range, entries: str = "false", **job: str) -> None:
        self.seeder.add_schedules(self.originals.schedule_id, numbers, entries, **job)

    def warm_up(self, numbers: Sequence[int]) -> None:
        numbers, slot = numbers[:WARM_UP], int(time.time())
        self._move(numbers, slot)
        wait_for(lambda: sum(self.endings(slot)) == len(numbers), 90, "the warm-up's runs did not end")
        if self.endings(slot)[1]:
            error = self.ask("SELECT max(error) FROM tasks_app_run")
            raise RuntimeError(f"The warm-up's runs failed: {error}")

    def settle(self) -> None:
        """Spare the wait while beat looks for old runs to prune, where there are none."""
        self.database.execute("UPDATE schedules_schedule SET needs_pruning = false WHERE needs_pruning")

    def rest(self) -> None:
        self.settle()
        tidy(self.database)

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        with self.database.transaction():
            self._move(numbers, slot)
            if not (placed := in_time(slot)):
                raise psycopg.Rollback
        return placed

    def _move(self, numbers: Sequence[int], slot: int) -> None:
        self.database.execute(
            "UPDATE schedules_schedule SET cron = %(cron)s, next_run_at = to_timestamp(%(slot)s), "
            "wake_at = to_timestamp(%(slot)s) WHERE job_id = ANY(%(ids)b)",
            {"cron": daily_at(slot), "slot": slot, "ids": [self.seeder.id_of(number) for number in numbers]},
        )

    def longest_wait(self, size: int) -> float:
        return max(super().longest_wait(size), size / SLOWEST_RATE)

    def conclude(self, complete: bool) -> float:
        self.hanging_requests = self.lab.receiver.release()
        wait_for(lambda: self.ask(NOTHING_ACTIVE), 120, "runs are still queued or running")
        return time.time()

    def wait_until_pruned(self) -> None:
        pruned = "SELECT NOT EXISTS (SELECT 1 FROM schedules_schedule WHERE needs_pruning)"
        wait_for(lambda: self.ask(pruned), 120, "old runs were not pruned")

    def endings(self, slot: int) -> tuple[int, int]:
        """How many of the slot's runs have succeeded, and how many have ended otherwise."""
        succeeded, failed = self.database.execute(
            "SELECT count(*) FILTER (WHERE run.status = 'succeeded'), "
            "count(*) FILTER (WHERE run.status <> 'succeeded') "
            "FROM tasks_app_run run JOIN tasks_app_task task ON task.id = run.task_id "
            "WHERE task.slot = to_timestamp(%s) AND run.finished_at IS NOT NULL",
            [slot],
        ).fetchall()[0]
        return succeeded, failed

    def time_page(self, path: str, **headers: str) -> float:
        """Not through urllib, whose own set-up would be a good part of a target."""
        seconds = []
        for _ in range(REQUESTS):
            with closing(HTTPConnection(HOST, self.deployment.port, timeout=60)) as connection:
                began = time.perf_counter()
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                body = response.read()
                seconds.append(time.perf_counter() - began)
            if response.status != 200:
                raise RuntimeError(f"GET {path} answered {response.status}: {body[:200]!r}")
        return statistics.median(seconds)

    def ask(self, query: str) -> Any:
        return self.database.execute(query).fetchall()[0][0]


@cache
def _template(lab: Lab) -> Originals:
    deployment = Scaled(lab.new_folder(), lab.postgres.create_database(TEMPLATE), lab.redis.url())
    use_defaults(deployment)
    made = call(deployment, "originals", "callback", far_off(), lab.receiver.url, lab.receiver.hanging_url)
    return Originals(**json.loads(made))


@contextmanager
def installed(lab: Lab) -> Iterator[Horus]:
    """A migrated database with its accounts, and no process yet."""
    originals = _template(lab)
    lab.empty_redis()
    with lab.database(TEMPLATE) as (url, database):
        deployment = Scaled(lab.new_folder(), url, lab.redis.url())
        deployment.key = originals.app_key
        use_defaults(deployment)
        with running(deployment):
            yield Horus(lab, deployment, database, originals)


@contextmanager
def warmed(lab: Lab, numbers: range, workers: Sequence[str] = WORKERS, **job: str) -> Iterator[Horus]:
    with installed(lab) as horus:
        horus.add_schedules(numbers, **job)
        horus.start("beat", *workers)
        horus.warm_up(numbers)
        yield horus
