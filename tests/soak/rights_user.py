"""An operator who keeps taking a member's role away, and giving it back."""

import random
import time

from tests.soak.evidence import Edit, Era, History, Timing

MEMBER = "soak-member"
PERIOD = 5
SECONDS_BETWEEN_CHANGES = (2, 12)


class RightsUser:
    def __init__(self, workload, witness, seed):
        self._workload, self._random = workload, random.Random(seed)
        rights = {"roles": ["member"], "callback_prefixes": [witness.url]}
        workload.call("POST", "/accounts", {"name": MEMBER, **rights})
        key = workload.call("POST", f"/accounts/{MEMBER}/keys", {})["key"]
        # One for each second, so that every change comes shortly before a slot.
        self.histories = [self._create(Timing(PERIOD, phase), witness.url, key) for phase in range(PERIOD)]

    def _create(self, timing, url, key):
        fields = {"name": f"member{timing.phase}", "cron": timing.cron, "handler_url": url, "max_attempts": 1}
        asked = time.time()
        made = self._workload.call("POST", "/schedules", fields, headers={"Authorization": f"Bearer {key}"})
        return History(fields["name"], fields, made["id"], [Era(timing, asked, time.time())])

    def meddle(self, until):
        while not until.wait(self._random.uniform(*SECONDS_BETWEEN_CHANGES)):
            self._set_roles([])
            until.wait(self._random.uniform(*SECONDS_BETWEEN_CHANGES))
            self._set_roles(["member"])
            for history in self.histories:
                self._workload.call("PATCH", f"/schedules/{history.id}", {"enabled": True})

    def _set_roles(self, roles):
        asked = time.time()
        self._workload.call("PATCH", f"/accounts/{MEMBER}", {"roles": roles})
        self._workload.changes["roles"] += 1
        for history in self.histories:
            history.edits.append(Edit({"roles": roles}, asked, time.time()))
