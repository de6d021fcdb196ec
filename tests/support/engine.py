"""Drives beat's and the worker's steps by hand, so that a test decides what happens when."""

import threading
from datetime import UTC, datetime, timedelta

from horus.core import clock
from schedules.beat import claiming
from schedules.inbox import chains
from tasks_app import lifecycle
from tasks_app.leases import heartbeats
from tasks_app.lifecycle import staging
from tasks_app.lifecycle.work import Ending, Result
from tasks_app.model_calls.recall import recall_parked
from tasks_app.models import Kind, Role, Run, RunStatus, Stage
from tasks_app.worker.runner import Runner
from tests.support.waiting import wait_for


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Time:
    """Stands in for the database's clock. It moves only when told to."""

    def __init__(self):
        self.now = at("2026-06-01T12:00:30")

    def set(self, text):
        self.now = at(text)

    def advance(self, **delta):
        self.now += timedelta(**delta)


def tick():
    """Fire everything that is due, as beat would."""
    chains.wake_followers(clock.now())
    while due := [part for part, moment in claiming.wake_times().items() if moment <= clock.now()]:
        for partition in due:
            claiming.fire_due(partition)


def ready_runs(kind):
    staging.make_ready(clock.now())
    return list(Run.objects.filter(stage=Stage.READY, kind=kind).order_by("pk").values_list("pk", flat=True))


def start(lease=None):
    """Start every due run without executing it, and return the work."""
    lease = lease or heartbeats.register(Role.WORKER, Kind.values)
    return [work for kind in Kind.values for work in lifecycle.start(ready_runs(kind), kind, lease)]


def finish(works, result=None):
    result = result or Result(RunStatus.SUCCEEDED)
    return lifecycle.finish([Ending(work.run_id, work.job.pk, work.lease, result, 1) for work in works])


def work(result=None):
    """Tick, then start and finish what is due. Returns the work."""
    tick()
    finish(works := start(), result)
    return works


class Worker:
    """A real runner with real executors, in this process, fed without a broker."""

    def __init__(self, capacities):
        self.runner = Runner(capacities)
        self.runner.open()
        self._messages = []
        self._closed = False

    def begin(self):
        """Hand over every due run, without waiting for any."""
        for kind in self.runner.lanes:
            if run_ids := ready_runs(kind):
                self.hand_over(kind, run_ids)

    def hand_over(self, kind, run_ids):
        self.runner.lanes[kind].receive(len(run_ids))
        self._messages.append(threading.Thread(target=self.runner.perform, args=(kind, run_ids), daemon=True))
        self._messages[-1].start()

    def wait(self, timeout=60):
        wait_for(
            lambda: not any(message.is_alive() for message in self._messages), timeout, "runs did not end"
        )

    def drain(self):
        """Execute runs until none is due, retries and resumed runs included."""
        self.wait()
        for _ in range(200):
            if not any(ready_runs(kind) for kind in self.runner.lanes):
                return
            self.begin()
            self.wait()
        raise AssertionError("runs keep falling due")

    def run_until(self, condition, timeout=60):
        """Hand over runs as they fall due or are recalled, as beat would."""

        def holds():
            recall_parked(clock.now())
            self.begin()
            return condition()

        wait_for(holds, timeout)

    def close(self, grace_seconds=0):
        if not self._closed:
            self._closed = True
            self.runner.close(grace_seconds)
