import asyncio

from tasks_app.execution.database import Database, DeferringBatcher, Rush


def batches(rush, *sizes):
    """What is written when items come in bursts of these sizes, each once the last has been written."""
    written = []

    async def run():
        batcher = DeferringBatcher(
            threads := Database(1), lambda items: written.append(len(items)) or items, rush
        )
        for size in sizes:
            assert await asyncio.gather(*map(batcher.submit, range(size))) == list(range(size))
        threads.close()

    asyncio.run(run())
    return written


def test_only_a_rush_waits_and_only_until_it_is_over():
    assert batches(Rush(150, seconds=0.1, longest_wait_seconds=3600), 1, 1500, 2) == [1, 1000, 500, 2]


def test_a_rush_that_never_ends_is_written_all_the_same():
    assert batches(Rush(150, seconds=3600, longest_wait_seconds=0.1), 200, 1) == [200, 1]
