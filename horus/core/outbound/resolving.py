"""From a name to the addresses that may be dialled."""

import asyncio
import socket
import threading
from concurrent.futures import Future

from aiohttp.abc import AbstractResolver, ResolveResult

from horus.core.outbound.rules import Forbidden, Reach


class SystemResolver(AbstractResolver):
    """Gives each look-up a thread of its own.

    A look-up cannot be interrupted, so in a pool a few slow names would hold up all the others, and the
    process's exit too. The connector merges concurrent look-ups of one name, which keeps the threads few.
    """

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answer: Future[list[ResolveResult]] = Future()
        answer.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                answer.set_result(_look_up(host, port, family))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=look_up, name="horus-dns", daemon=True).start()
        return await asyncio.wrap_future(answer)

    async def close(self) -> None:
        """There is nothing to release."""


class GuardedResolver(AbstractResolver):
    """Passes on only the addresses within a reach. The connector dials these, with no second look-up."""

    def __init__(self, resolver: AbstractResolver, reach: Reach) -> None:
        self._resolver = resolver
        self._reach = reach

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        answers = await self._resolver.resolve(host, port, family)
        if allowed := [answer for answer in answers if self._reach.allows(answer["host"])]:
            return allowed
        # The addresses are left out, or anyone could map the internal network by its names.
        raise Forbidden(f"The name {host} has no address that is public or in an allowed network.")

    async def close(self) -> None:
        """The wrapped resolver is shared, so it stays open."""


def _look_up(host: str, port: int, wanted: socket.AddressFamily) -> list[ResolveResult]:
    flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
    return [
        ResolveResult(hostname=host, host=str(address[0]), port=port, family=family, proto=proto, flags=flags)
        for family, _, proto, _, address in socket.getaddrinfo(host, port, wanted, socket.SOCK_STREAM)
    ]
