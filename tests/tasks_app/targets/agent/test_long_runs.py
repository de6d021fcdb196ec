"""What a long run writes is in line with its text."""

import base64
import random
from pathlib import Path

import pytest
from django.db import connection

from tests.support.servers.model_server import Call, Say

STEPS = 200
RESULT_BYTES = 20_000


def bytes_written():
    """PostgreSQL's log holds every write. SQLite reuses its log, so there it is the size of the data."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_current_wal_insert_lsn() - '0/0'")
            return int(cursor.fetchone()[0])
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert cursor.fetchone()[0] == 0
        return Path(connection.settings_dict["NAME"]).stat().st_size - free_bytes(cursor)


def free_bytes(cursor):
    """Left by earlier tests. The file does not grow while these are used."""
    cursor.execute("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
    return cursor.fetchone()[0]


@pytest.mark.slow
def test_200_steps_with_large_results_write_at_most_five_times_their_text(assistant, receiver):
    noise = random.Random(1)
    pages = [base64.b64encode(noise.randbytes(RESULT_BYTES * 3 // 4)).decode() for _ in range(STEPS)]
    receiver.script("/page", *((200, None, page) for page in pages))
    assistant.profile(tools=["fetch_url"], fetch_networks=["127.0.0.1/32"], max_steps=STEPS + 1)
    # A small window spares the test 400 MB of requests. What is stored stays whole.
    assistant.server.windows["tiny"] = 32_000
    assistant.edit(timeout_secs=600)
    assistant.script(*[Call("fetch_url", {"url": receiver.url("/page")})] * STEPS, Say())
    run = assistant.queue()
    before = bytes_written()

    assistant.worker.begin()
    assistant.worker.wait(timeout=170)

    written, run = bytes_written() - before, assistant.reread(run)
    assert run["status"] == "succeeded"
    assert [text for role, text in assistant.transcript(run) if role == "tool"] == pages
    assert STEPS * RESULT_BYTES < written <= 5 * STEPS * RESULT_BYTES
