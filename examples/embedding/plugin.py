"""What the host gives Horus: a credentials provider, and a handler that acts as a schedule's owner."""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

import horus


def ask_host(path: str, headers: dict[str, str]) -> Any:
    with urlopen(Request(os.environ["HOST_URL"] + path, headers=headers), timeout=10) as reply:
        return json.load(reply)


class Provider:
    def credentials_for(self, owner: Any, *, request: Any) -> dict[str, str] | None:
        # An exception skips one fire. None suspends the schedule.
        token = ask_host(f"/mint/{owner.subject}", {"X-Service-Key": os.environ["HOST_SERVICE_KEY"]})
        return {"Authorization": f"Bearer {token}"} if token else None


@horus.task("read-inbox", accounts=["acme:reader"])
def read_inbox(ctx: horus.Context, payload: object) -> Any:
    return ask_host("/inbox", dict(ctx.credentials))
