"""The schedules, and a user who keeps changing them through the API."""

import itertools
import random
import time
from collections import Counter

from tests.soak.evidence import Edit, Era, History, Timing

# Of 1,000 schedules, how many have each period in seconds. Together they come to 15 slots a second.
PERIODS = {5: 20, 20: 80, 60: 200, 120: 300, 300: 400}
KINDS = {"http": 70, "task": 15, "agent": 15}
POLICIES = list(itertools.product(("all", "coalesce", "skip"), ("wait", "skip")))
AGENT = "soaker"
TIMEOUT_SECONDS = 120


class Workload:
    def __init__(self, horus, witness, seed):
        self.histories = []
        self.changes = Counter()
        self.mishaps = []
        self._horus = horus
        self._witness = witness
        self._random = random.Random(seed)
        self._live = []

    def populate(self, count):
        periods = [period for period, share in PERIODS.items() for _ in range(share)]
        # The most frequent come last, so that few slots come before the faults.
        for period in sorted(itertools.islice(itertools.cycle(periods), count), reverse=True):
            self._create(period)

    def meddle(self, until):
        changes = (
            self.retime,
            self.retarget,
            self.toggle,
            self.resave,
            self.replace,
            self.run_now,
            self.one_off,
        )
        while not until.wait(self._random.uniform(0.2, 0.8)):
            # A change matters most to a schedule that is busy.
            weights = [1 / history.eras[-1].timing.period for history in self._live]
            change = self._random.choice(changes)
            change(self._random.choices(self._live, weights)[0])
            self.changes[change.__name__] += 1

    def enable_all(self):
        for history in self._live:
            if not history.fields["enabled"]:
                self._edit(history, enabled=True)

    def retime(self, history):
        timing, asked = self._timing(history.eras[-1].timing.period), time.time()
        self._edit(history, cron=timing.cron)
        history.eras.append(Era(timing, asked, time.time()))

    def retarget(self, history):
        self._edit(history, **self._target(history.name), max_attempts=history.fields["max_attempts"])

    def toggle(self, history):
        if len(disabled := [other for other in self._live if not other.fields["enabled"]]) >= 3:
            history = self._random.choice(disabled)
        self._edit(history, enabled=not history.fields["enabled"])

    def resave(self, history):
        self._edit(history, cron=history.fields["cron"], retry_delay_secs=self._random.choice([1, 2]))

    def replace(self, history):
        self.call("DELETE", f"/schedules/{history.id}", also=404)
        history.deleted = time.time()
        self._live.remove(history)
        self._create(history.eras[-1].timing.period)

    def run_now(self, history):
        self.call("POST", f"/schedules/{history.id}/runs", also=409)

    def one_off(self, _):
        name = f"o{len(self.histories)}"
        fields = {
            "title": name,
            "handler_url": self._witness.url,
            "max_attempts": None,
            "retry_delay_secs": 1,
        }
        self.histories.append(History(name, fields))
        self.call("POST", "/tasks", fields, headers={"Idempotency-Key": name})

    def _create(self, period):
        name, timing, asked = f"s{len(self.histories)}", self._timing(period), time.time()
        catch_up, overlap = POLICIES[len(self.histories) % len(POLICIES)]
        fields = {
            "name": name,
            "cron": timing.cron,
            "enabled": True,
            "catch_up_policy": catch_up,
            "overlap": overlap,
            "max_attempts": None if catch_up == "all" else 3,
            "retry_delay_secs": 1,
            "jitter_secs": self._random.choice([0, 0, 0, 3]),
            "alert_to": [self._witness.alerts_url] if self._random.random() < 0.1 else None,
            **self._target(name),
        }
        answer = self.call("POST", "/schedules", fields, also=400)
        if "id" not in answer:
            # The first try was committed, and its answer lost.
            (answer,) = [s for s in self.call("GET", "/schedules?limit=5")["schedules"] if s["name"] == name]
        self._live.append(History(name, fields, answer["id"], [Era(timing, asked, time.time())]))
        self.histories.append(self._live[-1])

    def _timing(self, period):
        # Half of them share the top of their period, and so come as a herd.
        return Timing(period, self._random.choice([0, self._random.randrange(period)]))

    def _target(self, name):
        targets = {
            "http": {"handler_url": self._witness.url},
            "task": {"task": "call-home", "payload": self._witness.url},
            "agent": {"agent": AGENT, "prompt": f"You work for {name}."},
        }
        return targets[self._random.choices(list(KINDS), list(KINDS.values()))[0]]

    def _edit(self, history, **fields):
        asked = time.time()
        self.call("PATCH", f"/schedules/{history.id}", fields)
        history.edits.append(Edit(fields, asked, time.time()))
        history.fields.update(fields)

    def call(self, method, path, body=None, also=None, headers=None):
        """Repeat the request while the answer is 503, as a client should."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            status, answer = self._horus.request(method, f"/api{path}", body, headers=headers)
            if status != 503 or time.monotonic() > deadline:
                break
            time.sleep(0.2)
        if status >= 300 and status != also:
            self.mishaps.append(f"{method} {path} was answered {status}: {answer!r:.200}")
        return answer
