import asyncio

from tasks_app.execution.places import Places


def test_owners_take_turns_and_a_stopped_waiter_loses_no_place():
    async def scenario():
        places, order = Places(2), []

        async def work(owner):
            async with places.hold(owner):
                order.append(owner)
                await asyncio.sleep(0)
                await asyncio.sleep(0)

        async with places.hold(1), places.hold(1):
            tasks = [asyncio.create_task(work(owner)) for owner in (4, 5, 1, 1, 1, 1, 2, 2, 3)]
            await asyncio.sleep(0)
            tasks[0].cancel()
        # This one has been handed its place, and has not yet woken.
        tasks[1].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        async with asyncio.timeout(5), places.hold(9), places.hold(9):
            return order

    assert asyncio.run(scenario()) == [1, 2, 3, 1, 2, 1, 1]
