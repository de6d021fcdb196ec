"""RedBeat with two solo workers."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from celery import Celery
from celery.schedules import schedule
from redbeat.decoder import RedBeatJSONEncoder
from redbeat.schedulers import RedBeatSchedulerEntry, get_redis

from benchmarks.lab import Lab, running
from benchmarks.meter import Roles
from benchmarks.processes import kill
from benchmarks.systems import celery
from benchmarks.systems.base import DAY, System, in_time, names_of
from tests.support.deployment import Deployment
from tests.support.waiting import wait_for

REDIS_DB = 2


class RedBeat(System):
    placing_seconds = 80e-6

    def __init__(self, lab: Lab, deployment: Deployment) -> None:
        super().__init__(lab)
        self._deployment = deployment
        app = Celery(fixups=[], set_as_current=False)
        app.conf.update(redbeat_redis_url=lab.redis.url(REDIS_DB))
        self._redis = get_redis(app)
        self._original = RedBeatSchedulerEntry("original", "post", schedule(DAY, app=app), app=app)
        self._start()

    def _start(self) -> None:
        self.lab.empty_redis(REDIS_DB)
        self._definition = json.loads(self._redis.hget(self._original.save().key, "definition"))
        self._original.delete()
        self._workers = [celery.spawn_worker(self._deployment, "--pool=solo") for _ in range(2)]
        self._beat = celery.spawn(self._deployment, "beat", "--scheduler=redbeat.RedBeatScheduler")
        lock = self._original.app.redbeat_conf.lock_key
        wait_for(
            lambda: self._redis.exists(lock) and self._waiting_workers() == 2, 60, "RedBeat did not start"
        )

    def _waiting_workers(self) -> int:
        clients = self._redis.client_list()
        return sum(client["cmd"] == "brpop" and int(client["db"]) == REDIS_DB for client in clients)

    @property
    def roles(self) -> Roles:
        return {"beat": [self._beat.pid], "worker": [worker.pid for worker in self._workers]}

    def place(self, numbers: Sequence[int], slot: int) -> bool:
        """Write what RedBeat would have left after yesterday's runs."""
        config, names = self._original.app.redbeat_conf, names_of(numbers)
        meta = json.dumps({"last_run_at": datetime.fromtimestamp(slot - DAY, UTC)}, cls=RedBeatJSONEncoder)
        with self._redis.pipeline(transaction=False) as pipeline:
            for name in names:
                definition = self._definition | {"name": name, "args": [self.lab.receiver.url, name, slot]}
                fields = {"definition": json.dumps(definition), "meta": meta}
                pipeline.hset(config.key_prefix + name, mapping=fields)
            pipeline.execute()
        if placed := in_time(slot):
            self._redis.zadd(config.schedule_key, {config.key_prefix + name: slot for name in names})
        return placed

    def conclude(self, complete: bool) -> None:
        if not complete:
            kill(self._beat, *self._workers)
            self._start()


@contextmanager
def started(lab: Lab) -> Iterator[System]:
    deployment = Deployment(lab.new_folder(), REDIS_URL=lab.redis.url(REDIS_DB))
    with running(deployment):
        yield RedBeat(lab, deployment)
