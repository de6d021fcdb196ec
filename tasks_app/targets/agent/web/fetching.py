"""The rules by which an agent's run gets a URL."""

from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urljoin

from horus.core.outbound.client import Client, Unreachable
from horus.core.outbound.rules import Forbidden, Malformed, Reach
from tasks_app.targets.agent.web.messages import MAX_MEGABYTES, Download, Unreadable

MAX_REDIRECTS = 5
FETCH_SECONDS = 30


class Fetched(NamedTuple):
    download: Download
    headers: Mapping[str, str]
    is_modified: bool


async def fetch(
    client: Client, reach: Reach, url: str, conditions: Callable[[str], Mapping[str, str]] = lambda url: {}
) -> Fetched:
    """`conditions` gives the headers of a conditional request, for each URL on the way."""
    for _ in range(MAX_REDIRECTS + 1):
        url = url.partition("#")[0]
        headers = conditions(url)
        try:
            reply = await client.request(
                "GET", url, reach=reach, headers=headers, timeout=FETCH_SECONDS, limit=MAX_MEGABYTES * 2**20
            )
        except (Forbidden, Malformed, Unreachable) as error:
            raise Unreadable(str(error)) from None
        is_modified = not (headers and reply.status == HTTPStatus.NOT_MODIFIED)
        if 200 <= reply.status < 300 or not is_modified:
            download = Download(url, reply.headers.get("Content-Type", ""), reply.content, reply.truncated)
            return Fetched(download, reply.headers, is_modified)
        if not (300 <= reply.status < 400 and "Location" in reply.headers):
            raise Unreadable(f"The server answered {reply.status}.")
        try:
            url = urljoin(url, reply.headers["Location"])
        except ValueError:
            raise Unreadable("The server redirected to something that is not a URL.") from None
    raise Unreadable(f"There were more than {MAX_REDIRECTS} redirects.")
