import asyncio

from tasks_app.execution import database
from tasks_app.execution.database import Database, DeferringBatcher


def batches(*sizes):
    """What is written when items come in bursts of these sizes, each once the last has been written."""
    written = []

    async def run():
        batcher = DeferringBatcher(threads := Database(1), lambda items: written.append(len(items)) or items)
        for size in sizes:
            assert await asyncio.gather(*map(batcher.submit, range(size))) == list(range(size))
        threads.close()

    asyncio.run(run())
    return written


def test_only_a_rush_waits_and_only_until_it_is_over(monkeypatch):
    monkeypatch.setattr(database, "MAX_DEFERRAL_SECONDS", 3600)
    monkeypatch.setattr(database, "RUSH_SECONDS", 0.1)
    assert batches(1, 1500, 2) == [1, 1000, 500, 2]


def test_a_rush_that_never_ends_is_written_all_the_same(monkeypatch):
    monkeypatch.setattr(database, "MAX_DEFERRAL_SECONDS", 0.1)
    monkeypatch.setattr(database, "RUSH_SECONDS", 3600)
    assert batches(200, 1) == [200, 1]
