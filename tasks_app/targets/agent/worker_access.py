"""What a profile takes from the worker's machine, and how much of that a caller of the API may add.

Whoever has a shell can set anything. An API key should not be as good as a shell, unless
HORUS_SHELL_HANDLER has made it so already.
"""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from ipaddress import ip_network
from typing import NamedTuple

from django.conf import settings

from horus.core.errors import PermissionDenied
from horus.core.outbound.addresses import reaches_cloud_credentials
from tasks_app.models import Agent
from tasks_app.spending.endpoints import endpoints_of

# Like Horus's settings, these open far more than a model, whatever HORUS_AGENT_KEY_VARIABLES says.
_NEVER_SENT = (
    *("DATABASE_URL", "EMAIL_URL", "HORUS_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
)


class Access(NamedTuple):
    field: str
    what: str
    # Any change to this needs the right again, as when a key is to go to another server.
    use: str = ""


def guarded_access(agent: Agent) -> set[Access]:
    return set(_guarded_access(agent))


def refuse_new_access(agent: Agent, before: set[Access]) -> None:
    """What the profile had from the command line, a file or the console may stay as it is."""
    if not settings.HORUS_SHELL_HANDLER and (added := guarded_access(agent) - before):
        field, what, _ = min(added)
        cause = f"The API cannot let an agent {what} while HORUS_SHELL_HANDLER is off. Use `horus agent`."
        raise PermissionDenied({field: cause})


def _guarded_access(agent: Agent) -> Iterator[Access]:
    for position, endpoint in enumerate(endpoints_of(agent)):
        field = "fallbacks" if position else "api_key_env"
        yield from _variable(field, endpoint.api_key_env, to=endpoint.provider or endpoint.base_url)
    for server in agent.mcp_servers:
        if "command" in server:
            yield Access("mcp_servers", "run a command", json.dumps(server, sort_keys=True))
        else:
            yield from _variable("mcp_servers", server.get("api_key_env", ""), to=server["url"])
    for network in agent.fetch_networks:
        if reaches_cloud_credentials(ip_network(network)):
            yield Access("fetch_networks", f"fetch from {network}, where clouds hand out credentials,")


def _variable(field: str, name: str, *, to: str) -> Iterator[Access]:
    if name in _NEVER_SENT or (name.isupper() and hasattr(settings, name)):
        yield Access(field, f"send {name}, which is no key of a model or a tool,", to)
    elif name and not any(
        fnmatchcase(name.upper(), each.upper()) for each in settings.HORUS_AGENT_KEY_VARIABLES
    ):
        yield Access(field, "send a variable that is not among HORUS_AGENT_KEY_VARIABLES", to)
