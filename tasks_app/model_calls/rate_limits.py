"""Providers' rate limits, as all workers together have found them. The rules are in `rate_limits.lua`.

Calls go freely until one is refused. Then all pause for the Retry-After, and go on at a rate that is cut
at each further refusal and grows in between. Runs that must wait stand in a line: owners take turns, and
each owner's oldest run goes first. A run keeps its place while it is parked, until beat recalls it.

All of it is in Redis, and may be lost: the provider's next refusal teaches it again.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from uuid import UUID

from django.utils.encoding import force_str

from horus.core import redis
from tasks_app.spending.endpoints import Endpoint

if TYPE_CHECKING:
    from redis import Redis

# A run whose turn is further off than this gives up its worker's place.
PATIENCE_SECONDS = 10.0
# It is queued again this long before its turn.
NOTICE_SECONDS = 2.5
# A provider that asks for more is asked again after this long.
LONGEST_RETRY_AFTER = 900

_PREFIX = "horus:rate-limits"
_SCRIPT = Path(__file__).with_suffix(".lua").read_text(encoding="utf-8")


class Ticket(NamedTuple):
    owner_id: int
    run_id: UUID

    def __str__(self) -> str:
        return f"{self.owner_id}:{self.run_id.hex}"

    @classmethod
    def parse(cls, text: str) -> Self:
        owner, run = text.split(":")
        return cls(int(owner), UUID(run))


class Answer(NamedTuple):
    # Roughly how many seconds are left. At 0 the turn has come.
    wait: float
    # Numbers the call, for `refused`.
    call: int
    # The wait is for the provider's refusals, rather than for the profile's own `requests_per_minute`.
    is_refusing: bool


class Line(NamedTuple):
    """A profile with `requests_per_minute` has a line of its own, and still keeps to the provider's pace."""

    name: str
    gap_seconds: float = 0

    @classmethod
    def of(cls, endpoint: Endpoint, key: str, agent_id: UUID, requests_per_minute: int | None) -> Self:
        # Providers limit each model by itself, and a fallback is often another model on the same key.
        provider = hashlib.sha256(json.dumps([endpoint.model, endpoint.base_url, key]).encode()).hexdigest()
        if requests_per_minute:
            return cls(f"{provider}/{agent_id.hex}", 60 / requests_per_minute)
        return cls(provider)

    def ask(self, ticket: Ticket, *, take: bool = True) -> Answer:
        """Take the turn if it has come. Otherwise join the line, or stay in it."""
        return Answer(**self._run("ask", str(ticket), self.gap_seconds, PATIENCE_SECONDS, int(take)))

    def refused(self, call: int, retry_after: float) -> None:
        self._run("refused", call, min(retry_after, LONGEST_RETRY_AFTER) if retry_after > 0 else 0)

    def leave(self, *tickets: Ticket) -> None:
        self._run("leave", *map(str, tickets))

    def front(self) -> tuple[list[Ticket], int]:
        """The first tickets in order, and how many of them are now expected to ask."""
        front = self._run("front", NOTICE_SECONDS) or {"tickets": [], "due": 0}
        return [Ticket.parse(ticket) for ticket in front["tickets"]], front["due"]

    def _run(self, command: str, *arguments: str | float) -> Any:
        keys = [
            f"{_PREFIX}:{self.name.partition('/')[0]}:pace",
            *(f"{_PREFIX}:{self.name}:{part}" for part in ("line", "runs", "owners", "lapses")),
            _PREFIX,
        ]

        def run_on(client: "Redis") -> Any:
            return json.loads(client.register_script(_SCRIPT)(keys, [command, self.name, *arguments]))

        with redis.if_available() as shared:
            if shared is not None:
                return run_on(shared)
        return run_on(_stand_by())


def lines() -> list[Line]:
    """Those in which runs may be waiting."""
    return [Line(force_str(name)) for name in redis.client().smembers(_PREFIX)]


@cache
def _stand_by() -> "Redis":
    """While Redis is away, each worker keeps to the limits that it finds by itself."""
    import fakeredis

    return fakeredis.FakeRedis(server=fakeredis.FakeServer())
