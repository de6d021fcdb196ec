import asyncio
from functools import partial

import pytest

from horus.core.outbound.client import Client
from horus.core.outbound.rules import Reach
from tests.support.servers.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def run():
    """Run `scenario(request)` with a client of its own, by default within an operator's reach."""

    async def main(scenario, resolver):
        client = Client(resolver)
        try:
            return await scenario(partial(client.request, reach=Reach(private=True), timeout=10))
        finally:
            await client.close()

    return lambda scenario, resolver=None: asyncio.run(main(scenario, resolver))


@pytest.fixture
def post(run):
    return lambda url, **options: run(lambda request: request("POST", url, **options))
