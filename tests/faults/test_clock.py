from collections import Counter

import pytest

from tests.support.ledger import count
from tests.support.servers.services import FAKETIME, Postgres
from tests.support.skipping import require
from tests.support.waiting import wait_for


class SettablePostgres(Postgres):
    def set_clock(self, offset):
        (draft := self.folder / "offset.draft").write_text(offset)
        draft.replace(self.folder / "offset")

    def _command(self):
        self.set_clock("+0")
        return [
            *("env", f"LD_PRELOAD={FAKETIME}", f"FAKETIME_TIMESTAMP_FILE={self.folder / 'offset'}"),
            *("FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1", *super()._command()),
        ]


@pytest.fixture
def database_server():
    require("PostgreSQL", Postgres.available())
    require("libfaketime", FAKETIME)
    with SettablePostgres() as server:
        yield server


def test_schedules_go_on_after_the_databases_clock_has_been_40_days_ahead(horus, receiver, database_server):
    horus.start("worker")
    fields = {"cron": "* * * * * *", "handler_url": receiver.url(), "retry_delay_secs": 0}
    horus.api("POST", "/schedules", {"name": "tick", **fields})
    (witness,) = horus.start("beat")
    receiver.wait_for(1)

    database_server.set_clock("+40d")
    witness.expect("clock has jumped")
    # A beat that starts now has nothing to compare the clock with, and fires by it.
    horus.start("beat")
    ahead = "next_run_at > now() - interval '1 day'"
    wait_for(lambda: count(horus, ahead, "schedules_schedule"), 40, lambda: horus.logs[-3000:])
    database_server.set_clock("+0")

    wait_for(lambda: "Schedules were armed again" in horus.logs, 30, lambda: horus.logs[-3000:])
    before = len(receiver.requests)
    wait_for(lambda: len(receiver.requests) > before + 2, 40)
    tasks = {(request.json["slot"], request.headers["webhook-id"]) for request in receiver.requests}
    assert set(Counter(slot for slot, _ in tasks).values()) == {1}
    assert "and came back" in horus.horus("doctor", check=False).stdout
