"""The provider's side of the meter: its address, the real key, and which headers cross in each direction."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import quote

import aiohttp
from aiohttp import web
from yarl import URL

from tasks_app.model_calls.providers.clients import Providers
from tasks_app.spending.endpoints import Endpoint

# By how their names begin. The rest describe the connection, or whose key it is.
_SENT = (
    "accept",
    "anthropic-",
    "http-referer",
    "idempotency-key",
    "openai-beta",
    "user-agent",
    "x-app",
    "x-title",
)
_RETURNED = (
    "content-type",
    "request-id",
    "retry-after",
    "x-request-id",
    "x-should-retry",
    "x-ratelimit-",
    "anthropic-ratelimit-",
)


@dataclass(frozen=True)
class Upstream:
    endpoint: Endpoint
    protocol: str
    key: str = field(repr=False)
    # Up to and including the API's version.
    url: URL
    headers: Mapping[str, str] = field(repr=False)
    session: aiohttp.ClientSession

    async def send(
        self, request: web.Request, body: bytes, seconds: float, model: str = ""
    ) -> aiohttp.ClientResponse:
        path = request.path.removeprefix("/v1")
        # Azure's older routes name the model too.
        if "api-version" in self.url.query and self.url.name == "openai" and model and path != "/responses":
            path = f"/deployments/{quote(model, safe='')}{path}"
        url = self.url.with_path(self.url.raw_path.rstrip("/") + path, encoded=True)
        headers = _chosen(request.headers, _SENT) | {"content-type": "application/json", **self.headers}
        headers.pop("accept-encoding", None)
        return await self.session.request(
            request.method,
            url.with_query({**request.query, **self.url.query}),
            data=body or None,
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=10),
            # The key must go nowhere else.
            allow_redirects=False,
        )


def returned_headers(reply: aiohttp.ClientResponse) -> dict[str, str]:
    return _chosen(reply.headers, _RETURNED)


def _chosen(headers: Mapping[str, str], beginnings: tuple[str, ...]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if name.lower().startswith(beginnings)}


class Upstreams:
    def __init__(self) -> None:
        self._providers = Providers()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Looking for a proxy takes a thread for each request.
            trust_env=any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ),
        )

    async def of(self, endpoint: Endpoint, key: str) -> Upstream:
        """It calls where an agent's own SDK would. Raises Failed."""
        assert endpoint.protocol
        client = await self._providers.sdk_client(endpoint, key)
        url = URL(str(client.base_url).rstrip("/"))
        url = (url / "v1" if endpoint.protocol == "anthropic" else url).with_query(client.default_query)
        headers = {name.lower(): value for name, value in client.auth_headers.items()}
        if "api-version" in url.query:
            headers["api-key"] = key
        if (endpoint.provider or "").startswith("openai") and not endpoint.api_key_secret:
            billed = {"openai-organization": client.organization, "openai-project": client.project}
            headers |= {name: value for name, value in billed.items() if value}
        return Upstream(endpoint, endpoint.protocol, key, url, headers, self._session)

    async def close(self) -> None:
        await self._session.close()
        await self._providers.close()
