"""The tools that ship with Horus: `ask_human` and `fetch_url`."""

from ipaddress import ip_network
from urllib.parse import urldefrag, urljoin

from w3lib.encoding import html_to_unicode

from horus.core.outbound.client import MAX_REPLY_BYTES, Client, Unreachable
from horus.core.outbound.rules import Reach
from tasks_app.models import Agent
from tasks_app.targets.agent.tools.base import Arguments, Question, Tool, ToolError, define, text_argument

MAX_REDIRECTS = 5
FETCH_SECONDS = 30


async def _ask(arguments: Arguments) -> None:
    raise Question(text_argument(arguments, "question"))


ASK_HUMAN = Tool(
    define(
        "ask_human",
        "Ask the person you work for, and wait for the answer.",
        question="What you need to know.",
    ),
    _ask,
    repeatable=True,
)


def fetch_url(agent: Agent, client: Client) -> Tool:
    # Whoever owns the run, it is a model that chooses the address.
    reach = Reach(networks=tuple(map(ip_network, agent.fetch_networks)))

    async def fetch(arguments: Arguments) -> str:
        try:
            return await _fetch(text_argument(arguments, "url"), client, reach)
        except (ValueError, Unreachable) as error:
            raise ToolError(str(error)) from None

    definition = define("fetch_url", "Get the text at a web address.", url="An http or https URL.")
    return Tool(definition, fetch, repeatable=True)


async def _fetch(url: str, client: Client, reach: Reach) -> str:
    for _ in range(MAX_REDIRECTS + 1):
        reply = await client.request("GET", urldefrag(url).url, reach=reach, timeout=FETCH_SECONDS)
        if 200 <= reply.status < 300:
            _, text = html_to_unicode(reply.headers.get("Content-Type"), reply.content)
            return text + f"\n[cut at {MAX_REPLY_BYTES // 1024} KB]" * reply.truncated
        if not (300 <= reply.status < 400 and "Location" in reply.headers):
            raise ToolError(f"The server answered {reply.status}.")
        url = urljoin(url, reply.headers["Location"])
    raise ToolError(f"There were more than {MAX_REDIRECTS} redirects.")
