"""The tools that ship with Horus: `ask_human` and `fetch_url`."""

from pydantic_ai.tools import ToolDefinition

from tasks_app.execution.base import Execution
from tasks_app.models import Agent
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools.base import Arguments, Question, Tool, ToolError, define, text_argument
from tasks_app.targets.agent.web.fetching import fetch
from tasks_app.targets.agent.web.messages import Excerpt, Unreadable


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


_FETCH_URL = ToolDefinition(
    name="fetch_url",
    description="Get the readable text at a web address, with its links.",
    parameters_json_schema={
        "type": "object",
        "properties": {
            "url": {"type": "string", "description": "An http or https URL."},
            "offset": {"type": "integer", "description": "Where to read on, as an earlier result said."},
            "length": {"type": "integer", "description": "The most characters to read."},
            "raw": {"type": "boolean", "description": "True gives the markup instead."},
        },
        "required": ["url"],
    },
)


def _characters(arguments: Arguments, name: str) -> int:
    # Small models quote numbers and flags, and some send null for what they leave out.
    number = str(arguments.get(name) or 0)
    if not (number.isdecimal() and len(number) < 10):
        raise ToolError(f"Give {name} as a whole number of characters, from 0.")
    return int(number)


def fetch_url(agent: Agent, execution: Execution, runtime: AgentRuntime) -> Tool:
    async def read(arguments: Arguments) -> str:
        url = text_argument(arguments, "url")
        offset, length = _characters(arguments, "offset"), _characters(arguments, "length")
        raw = str(arguments.get("raw") or False).lower()
        if raw not in ("true", "false"):
            raise ToolError("Give raw as true or false.")
        try:
            fetched = await fetch(runtime.client, agent.fetch_reach, url)
            return await runtime.readers.read(
                execution, Excerpt(fetched.download, offset, raw == "true", length)
            )
        except Unreadable as error:
            raise ToolError(str(error)) from None

    return Tool(_FETCH_URL, read, repeatable=True)
