"""Schedules that hooks, chains and a backfill start, and a sender who sometimes says a thing twice."""

import random
import time
from datetime import UTC, datetime

from tests.soak.evidence import Era, History, Timing
from tests.soak.witness import BACKFILL_AGE

SECRET = "soak-secret"
CLOCK = Timing(20, 7)
SECONDS_BETWEEN_HOOKS = (0.2, 1.5)
REPEAT_RATE = 0.2
BACKFILL_SLOTS_A_MINUTE = 12

_HOOK = {"webhook": "token", "webhook_secret": SECRET}
# Some followers are made before their leaders, so that the ids in a chain run both ways.
SCHEDULES = {
    "on-any-ending": {"after": "hooked", "after_on": "always"},
    "third": {"after": "on-success", "batch_secs": 2},
    "hooked": {**_HOOK, "max_attempts": 1},
    "hooked-handler": {**_HOOK, "task": "call-home"},
    "batched": {**_HOOK, "batch_secs": 3},
    "on-success": {"after": "hooked-handler"},
    "on-failure": {"after": "hooked", "after_on": "failure"},
    "backfilled": {"cron": CLOCK.cron},
    "everything": {**_HOOK, "cron": CLOCK.cron, "after": "backfilled", "batch_secs": 1},
}


class TriggerUser:
    def __init__(self, workload, witness, seed, minutes):
        self._workload, self._random = workload, random.Random(seed)
        self._histories = {
            name: self._create(name, fields, witness.url) for name, fields in SCHEDULES.items()
        }
        for history in self.histories:
            if after := history.fields.get("after"):
                workload.call("PATCH", f"/schedules/{history.id}", {"after": after})
        # Only now, or a leader could end a run before it has its followers.
        for history in self.histories:
            if history.fields["cron"]:
                asked = time.time()
                workload.call("PATCH", f"/schedules/{history.id}", {"cron": CLOCK.cron})
                history.eras.append(Era(CLOCK, asked, time.time()))
        self._begin_backfill(self._histories["backfilled"], minutes * BACKFILL_SLOTS_A_MINUTE)

    @property
    def histories(self):
        return list(self._histories.values())

    def _create(self, name, fields, url):
        target = {"payload": url} if "task" in fields else {"handler_url": url}
        fields = {"name": name, "cron": None, "max_attempts": 3, "retry_delay_secs": 1, **target, **fields}
        made = self._workload.call("POST", "/schedules", fields | {"after": None, "cron": None})
        return History(name, fields, made["id"], [], hooks=[])

    def _begin_backfill(self, history, count):
        until = time.time() - 2 * BACKFILL_AGE
        history.backfill = sorted(CLOCK.slots(until - count * CLOCK.period, until))
        since, until = (datetime.fromtimestamp(history.backfill[end], UTC).isoformat() for end in (0, -1))
        self._workload.call("POST", f"/schedules/{history.id}/backfill", {"from": since, "to": until})

    def send(self, until):
        """One at a time, so that their order is known. A hook is sent again until it is acknowledged."""
        hooked = [history for history in self.histories if "webhook" in history.fields]
        while not until.wait(self._random.uniform(*SECONDS_BETWEEN_HOOKS)):
            history = self._random.choice(hooked)
            body = {"number": len(history.hooks)}
            headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": str(body["number"])}
            for _ in range(1 + (self._random.random() < REPEAT_RATE)):
                self._workload.call("POST", f"/hooks/{history.id}", body, headers=headers)
            history.hooks.append(body)
