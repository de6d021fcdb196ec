"""Changes race the instant at which their schedules fall due. One that was answered before it must win."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.support.ledger import count
from tests.support.waiting import wait_for

# Seconds before the instant at which a change is sent: from well ahead to too late.
LEADS = (3, 0.8, 0.2, 0.1, 0.06, 0.04, 0.03, 0.02, 0.01, 0)
CHANGES = ("pause", "edit", "delete", "revoke")
SECONDS_TO_CREATE = 15


@pytest.mark.timeout(120)
def test_a_change_that_was_answered_before_the_instant_takes_effect(horus, receiver):
    horus.start("beat", "worker")
    names = [f"{change}-{number}" for number in range(len(LEADS)) for change in CHANGES]
    keys = {name: member_key(horus, name, receiver) for name in names if "revoke" in name}
    keys["untouched"] = member_key(horus, "untouched", receiver)
    first = math.ceil(time.time() + SECONDS_TO_CREATE)

    def create(name, instant):
        cron = datetime.fromtimestamp(instant, UTC).strftime("%S %M %H * * *")
        fields = {"name": name, "cron": cron, "handler_url": receiver.url(f"/{name}")}
        return "/schedules/" + horus.api("POST", "/schedules", fields, keys.get(name))["id"]

    def race(name):
        """Returns by how many seconds the answer came before the instant."""
        change, number = name.split("-")
        instant = first + int(number)
        request = {
            "pause": ("PATCH", paths[name], {"enabled": False}),
            "edit": ("PATCH", paths[name], {"handler_url": receiver.url(f"/new/{name}")}),
            "delete": ("DELETE", paths[name]),
            "revoke": ("PATCH", f"/accounts/{name}", {"roles": []}),
        }[change]
        time.sleep(max(0, instant - LEADS[int(number)] - time.time()))
        horus.api(*request)
        return instant - time.time()

    paths = {name: create(name, first + int(name.split("-")[1])) for name in names}
    # It comes last, so once it has arrived beat has passed every other slot.
    create("untouched", first + len(LEADS))
    with ThreadPoolExecutor(len(names)) as pool:
        margins = dict(zip(names, pool.map(race, names), strict=True))
    receiver.wait_for(path="/untouched", timeout=30)
    wait_for(lambda: not count(horus, "finished_at IS NULL"))

    in_time = [name for name in names if margins[name] > 0]
    assert {name.split("-")[0] for name in in_time} == set(CHANGES), margins
    assert [name for name in in_time if receiver.at(f"/{name}")] == [], margins
    # However the race went, an edit neither loses its slot nor doubles it.
    for name in (name for name in names if "edit" in name):
        assert len(receiver.at(f"/{name}") + receiver.at(f"/new/{name}")) == 1, name


def member_key(horus, name, receiver):
    rights = {"roles": ["member"], "callback_prefixes": [receiver.url("/")]}
    horus.api("POST", "/accounts", {"name": name, **rights})
    return horus.api("POST", f"/accounts/{name}/keys", {})["key"]
