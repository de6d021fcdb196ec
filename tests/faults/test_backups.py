"""The backups, restores and move that docs/operations.md describes, with the commands that it gives."""

import sqlite3
import subprocess
from contextlib import closing

from tests.faults.steps import one_off, statuses, wait_for_a_new_slot
from tests.support.deployment import ROOT, Embedded, Scaled
from tests.support.servers.services import find_program
from tests.support.waiting import wait_for

DUMP = "dumpdata -e contenttypes -e auth.permission -e admin -e sessions -e tasks_app.process"
DUMP += " --format jsonl -o horus.jsonl"


class Belongings:
    """Fills a running deployment, and later finds all of it in another."""

    def __init__(self, horus, receiver):
        self._receiver = receiver
        receiver.script("/failing", 500)
        horus.horus("account", "create", "owner", "--role", "member")
        self._key, self._secret = horus.key, horus.horus("account", "secret", "admin").stdout
        self._owners_key = horus.horus("key", "create", "owner").stdout.strip()
        fields = {"name": "café ☕", "cron": "@yearly", "task": "echo", "payload": {"a": [1.5, None, "\n"]}}
        yearly = horus.api("POST", "/schedules", fields, key=self._owners_key)
        run = horus.api("POST", f"/schedules/{yearly['id']}/runs", key=self._owners_key)
        self._retrying = one_off(horus, receiver.url("/failing"), retry_delay_secs=3600)
        horus.api("POST", "/entries", {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url()})
        wait_for(lambda: statuses(horus, run["task_id"]) == ["succeeded"], 60)
        wait_for(lambda: statuses(horus, self._retrying) == ["failed", "queued"])
        receiver.wait_for(path="/hook")
        self._paths = [f"/schedules/{yearly['id']}", f"/tasks/{run['task_id']}", f"/traces/{run['id']}"]
        self._read = self._as_owner(horus)

    def _as_owner(self, horus):
        return [_to_the_second(horus.api("GET", path, key=self._owners_key)) for path in self._paths]

    def assert_in(self, horus):
        horus.key = self._key
        assert self._as_owner(horus) == self._read
        assert statuses(horus, self._retrying) == ["failed", "queued"]
        assert horus.horus("account", "secret", "admin").stdout == self._secret
        # New rows must not collide with the ids that came along.
        horus.horus("account", "create", "newcomer", "--role", "other", "--tenant", "elsewhere")
        wait_for_a_new_slot(self._receiver, timeout=90)
        slots = sorted({request.json["slot"] for request in self._receiver.at("/hook")})
        assert slots == list(range(slots[0], slots[-1] + 1))


def _to_the_second(value):
    """Django's dump keeps times to the millisecond, which can also move a duration by one."""
    if isinstance(value, dict):
        timeless = {key: item for key, item in value.items() if not key.endswith("_ms")}
        return {
            key: item and item[:19] if key.endswith("_at") else _to_the_second(item)
            for key, item in timeless.items()
        }
    return [_to_the_second(item) for item in value] if isinstance(value, list) else value


def test_an_embedded_backup_taken_while_serving_restores(embedded, receiver, tmp_path_factory):
    server = embedded.serve()
    belongings = Belongings(embedded, receiver)
    with Embedded(tmp_path_factory.mktemp("restored")) as restored:
        (folder := restored.folder / "data").mkdir()
        with closing(sqlite3.connect(embedded.folder / "data/horus.sqlite3")) as database:
            database.execute("VACUUM INTO ?", [str(folder / "horus.sqlite3")])
        assert server.stop() == 0
        restored.serve()
        belongings.assert_in(restored)


def test_a_postgresql_dump_taken_while_serving_restores(horus, receiver, database_server):
    running = horus.start("beat", "worker")
    belongings = Belongings(horus, receiver)
    dump = horus.folder / "horus.dump"
    subprocess.run([find_program("pg_dump"), "-Fc", "-f", dump, horus.env["DATABASE_URL"]], check=True)
    assert [process.stop() for process in (horus.processes[0], *running)] == [0, 0, 0]

    url = horus.env["DATABASE_URL"] = database_server.create_database()
    subprocess.run([find_program("pg_restore"), "--no-owner", "-1", "-d", url, dump], check=True)
    horus.horus("migrate")
    horus.start("web", "beat", "worker")
    belongings.assert_in(horus)


def test_an_embedded_deployment_moves_to_postgresql(
    embedded, receiver, database_server, redis_server, tmp_path_factory
):
    assert f"horus {DUMP}" in (ROOT / "docs/operations.md").read_text()
    server = embedded.serve()
    belongings = Belongings(embedded, receiver)
    assert server.stop() == 0
    embedded.horus(*DUMP.split())

    with Scaled(
        tmp_path_factory.mktemp("moved"), database_server.create_database(), redis_server.url()
    ) as moved:
        moved.horus("migrate")
        moved.horus("loaddata", str(embedded.folder / "horus.jsonl"))
        moved.start("web", "beat", "worker")
        belongings.assert_in(moved)
        assert "PROBLEM" not in moved.horus("doctor").stdout
