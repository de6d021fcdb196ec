import copy
import os

import httpx2
from typing_extensions import Self, Unpack

from horus.client import accounts, agents, channels, routes, secrets, shapes
from horus.client.connection import Connection
from horus.client.erasures import Erasures
from horus.client.errors import UnexpectedReply
from horus.client.events import Subscriptions
from horus.client.usage import UsageQuery, parameters

DEFAULT_URL = "http://127.0.0.1:8765"


class Client:
    """Calls Horus as the account of a key. Threads may share one.

    `url` and `key` default to the variables HORUS_URL and HORUS_API_KEY. `timeout` is in seconds.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 30,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        if url is None:
            url = os.environ.get("HORUS_URL") or DEFAULT_URL
        if key is None:
            key = os.environ.get("HORUS_API_KEY") or None
        self._connect(Connection(url, key, timeout, transport))

    def _connect(self, connection: Connection) -> None:
        self._api = connection
        self.schedules = routes.Schedules(self._api)
        self.entries = routes.Entries(self._api)
        self.tasks = routes.Tasks(self._api)
        self.runs = routes.Runs(self._api)
        self.traces = routes.Traces(self._api)
        self.agents = agents.Agents(self._api)
        self.channels = channels.Channels(self._api)
        self.conversations = routes.Conversations(self._api)
        self.write_offs = routes.WriteOffs(self._api)
        self.secrets = secrets.Secrets(self._api)
        self.subscriptions = Subscriptions(self._api)
        self.tenants = accounts.Tenants(self._api)
        self.accounts = accounts.Accounts(self._api)
        self.erasures = Erasures(self._api)
        self.keys = accounts.Keys(self._api)
        self.roles = accounts.Roles(self._api)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._api.close()

    def acting_as(self, account: str) -> Self:
        """A client with that account's rights and limits. It needs an operator's key.

        It uses this one's connections, so it is cheap to make, and needs no closing.
        """
        other = copy.copy(self)
        other._connect(self._api.acting_as(account))
        return other

    def me(self) -> shapes.Me:
        """The caller's account, rights and budgets."""
        return self._api.call(shapes.Me, "GET", "/me")

    def update_me(self, *, timezone: str) -> shapes.Me:
        """The zone is that of the caller's chats and new schedules. "" is the server's."""
        return self._api.call(shapes.Me, "PATCH", "/me", {"timezone": timezone})

    def usage(self, **query: Unpack[UsageQuery]) -> shapes.UsageReport:
        """`since` and `until` are periods such as "7d", dates, or times with their offset."""
        return self._api.call(shapes.UsageReport, "GET", "/usage", query=parameters(query))

    def usage_csv(self, **query: Unpack[UsageQuery]) -> str:
        """The same groups for a spreadsheet, with costs to ten decimal places."""
        reply = self._api.send("GET", "/usage", query=parameters(query) | {"format": "csv"})
        if not reply.headers.get("Content-Type", "").startswith("text/csv"):
            raise UnexpectedReply(f"{self._api.url} does not answer as Horus's API does: it is not CSV.")
        return reply.text

    def health(self) -> shapes.Health:
        return self._api.call(shapes.Health, "GET", "/health")

    def scheduler_health(self) -> shapes.Health:
        """Raises Unavailable, with the cause, if the scheduler has stalled."""
        return self._api.call(shapes.Health, "GET", "/health/scheduler")
