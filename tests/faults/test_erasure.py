import signal

import psycopg

from tests.faults.steps import wait_for_a_new_slot
from tests.support.ledger import count, rows
from tests.support.waiting import wait_for

ENTRIES = 1000


def test_an_erasure_finishes_after_its_beat_is_killed_in_the_middle(horus, receiver):
    url = "https://leaver.example/cron"
    horus.api(
        "POST", "/accounts", {"name": "leaver", "kind": "app", "tenant": "acme", "callback_prefixes": [url]}
    )
    key = horus.api("POST", "/accounts/leaver/keys", {})["key"]
    entries = [{"name": f"leaver-{n}", "cron": "@yearly", "handler_url": url} for n in range(ENTRIES)]
    horus.api("POST", "/entries", entries, key)
    horus.api("POST", "/entries", {"name": "pulse", "cron": "* * * * * *", "handler_url": receiver.url()})
    theirs = "name LIKE 'leaver-%'", "tasks_app_job"

    with psycopg.connect(horus.env["DATABASE_URL"]) as blocker:
        # The eraser deletes the earlier batches, and waits here inside the last one's transaction.
        blocker.execute(
            "SELECT 1 FROM schedules_schedule JOIN tasks_app_job ON id = job_id "
            "WHERE name = %s FOR UPDATE OF schedules_schedule",
            [entries[-1]["name"]],
        )
        erasure = f"/erasures/{horus.api('DELETE', '/tenants/acme')['id']}"
        doomed, _ = horus.start("beat", "worker")
        wait_for(
            lambda: count(horus, "wait_event_type = 'Lock' AND query LIKE 'DELETE%'", "pg_stat_activity")
        )
        wait_for_a_new_slot(receiver, timeout=30)
        doomed.stop(signal.SIGKILL)
    assert 0 < count(horus, *theirs) < ENTRIES
    assert horus.api("GET", erasure)["status"] == "erasing"

    horus.start("beat")
    wait_for(lambda: horus.api("GET", erasure)["status"] == "finished", timeout=40)

    for (table,) in rows(horus, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        assert count(horus, "each::text LIKE '%leaver%'", f"{table} each") == 0, table
    wait_for_a_new_slot(receiver, timeout=30)
    slots = [request.json["slot"] for request in receiver.requests]
    assert slots == list(range(slots[0], slots[0] + len(slots)))
