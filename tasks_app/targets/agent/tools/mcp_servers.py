"""The tools of MCP servers. Each run has its own connection, since it may carry its owner's secrets."""

import base64
import json
import os
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Any

from fastmcp import Client
from fastmcp.client.transports import ClientTransport, StdioTransport, StreamableHttpTransport
from mcp import MCPError, types
from pydantic_ai.tools import ToolDefinition

from horus.core.outbound.rules import mask
from horus.core.text import as_text, cut, one_line
from tasks_app.execution.base import Execution
from tasks_app.model_calls.providers.clients import key_for, key_of
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.tools.base import Arguments, Tool, ToolError, outcome_unknown

CONNECT_SECONDS = 60

# With these, a server says that it did not start the tool.
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


async def connect(server: Mapping[str, Any], execution: Execution, exits: AsyncExitStack) -> list[Tool]:
    try:
        transport = await _http(server, execution) if "url" in server else _stdio(server, execution)
        client = Client(transport, init_timeout=CONNECT_SECONDS, log_handler=_discard)
        offered = await (await exits.enter_async_context(client)).list_tools()
    except Exception as error:
        name = mask(server["url"]) if "url" in server else shlex.split(server["command"])[0]
        raise EndTurn.failure(f"The MCP server {name} cannot be used: {_cause(error)}") from None
    prefix = f"{server['prefix']}_" if "prefix" in server else ""
    return [
        Tool(
            ToolDefinition(
                name=prefix + tool.name,
                description=tool.description,
                parameters_json_schema=tool.input_schema,
            ),
            partial(_call, client, tool.name),
            repeatable=bool((hints := tool.annotations) and (hints.read_only_hint or hints.idempotent_hint)),
        )
        # Were they listed in another order after a resume, the run would miss the provider's cache.
        for tool in sorted(offered, key=lambda tool: tool.name)
    ]


async def _http(server: Mapping[str, Any], execution: Execution) -> ClientTransport:
    key = await key_for(execution, server.get("api_key_env", ""), server.get("api_key_secret", ""))
    execution.secrets.append(server["url"].partition("?")[2])
    headers = {"authorization": f"Bearer {key}"} if key else {}
    headers |= {name.lower(): value for name, value in _credentials(server, execution).items()}
    return StreamableHttpTransport(server["url"], headers=headers)


def _stdio(server: Mapping[str, Any], execution: Execution) -> ClientTransport:
    """The MCP library adds PATH, HOME and a few more. No other variable of the worker is passed on."""
    variables = {name: key_of(name) for name in server.get("env", ())}
    execution.secrets += variables.values()
    credentials = _credentials(server, execution)
    variables |= {
        f"HORUS_OWNER_{name.upper().replace('-', '_')}": value for name, value in credentials.items()
    }
    command, *arguments = shlex.split(server["command"])
    # What it prints could hold the credentials, which must not reach a log.
    log = Path(os.devnull) if credentials else None
    return StdioTransport(command, arguments, env=variables, keep_alive=False, log_file=log)


def _credentials(server: Mapping[str, Any], execution: Execution) -> Mapping[str, str]:
    return execution.work.credentials if server.get("owner_credentials") else {}


async def _discard(message: object) -> None:
    """A server's log messages could hold the credentials too."""


async def _call(client: Client[Any], name: str, arguments: Arguments) -> Any:
    try:
        result = await client.call_tool_mcp(name, arguments)
    except Exception as error:
        if isinstance(error, MCPError) and error.code in _REFUSALS:
            raise ToolError(_cause(error)) from None
        raise ToolError(outcome_unknown(f"{_cause(error).rstrip('.')}.")) from None
    text, data = "\n".join(map(_text_of, result.content)), result.structured_content
    if text and data is not None and not _repeats(result):
        text += f"\n{as_text(data)}"
    if result.is_error:
        raise ToolError(text or as_text(data or "The tool failed, and gave no reason."))
    return text or data


def _text_of(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.ResourceLink():
            link = block.model_dump(include={"uri", "name", "description", "mime_type"}, exclude_none=True)
            return f"[resource link: {as_text(link)}]"
        case types.EmbeddedResource(resource=types.TextResourceContents(uri=uri, text=text)):
            return f"[resource {uri}]\n{text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents(uri=uri, blob=blob)):
            try:
                return f"[resource {uri}]\n{base64.b64decode(blob).decode()}"
            except ValueError:
                return f"[resource {uri} is not text, and is not shown]"
    return f"[{block.type} content is not shown]"


def _repeats(result: types.CallToolResult) -> bool:
    """Whether the text spells out the structured content, as MCP advises. Some servers only sum it up."""
    text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
    data = result.structured_content
    # The Python SDK wraps any value that is not an object.
    if text and isinstance(data, dict) and data.keys() == {"result"}:
        return True
    try:
        return bool(json.loads(text) == data)
    except (ValueError, RecursionError):
        return False


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return cut(one_line(str(error)), 2000) or type(error).__name__
