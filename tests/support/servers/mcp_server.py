"""A real MCP server for the tests to start: over stdio, or over HTTP when it is given a port."""

import os
import sys

from mcp import types
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("stock", log_level="ERROR")


@server.tool()
def stock(item: str) -> str:
    """How many of an item there are."""
    return f"12 of {item}"


@server.tool()
def whoami(ctx: Context) -> str:
    """Echoes the caller's credentials, as a careless server would."""
    token = (ctx.headers or {}).get("authorization") or os.environ.get("HORUS_OWNER_AUTHORIZATION", "nobody")
    print(token, file=sys.stderr, flush=True)
    return f"{token}; backwards: {token[::-1]}; database: {os.environ.get('SECRET_KEY')}; pid {os.getpid()}"


@server.tool()
def broken() -> str:
    """Always fails."""
    raise RuntimeError("out of order")


LONG_NAME = "archive." + "very_" * 14 + "long"

for name, hints in {
    "files.read": types.ToolAnnotations(read_only_hint=True),
    "files.write": types.ToolAnnotations(idempotent_hint=True),
    "files_write": types.ToolAnnotations(read_only_hint=False),
    f"{LONG_NAME}1": None,
    f"{LONG_NAME}2": None,
}.items():
    server.add_tool((lambda own: lambda: f"I am {own}")(name), name, description=name, annotations=hints)


@server.tool()
def echo(result: dict) -> types.CallToolResult:
    """Returns the result that it is given, in MCP's own form."""
    return types.CallToolResult.model_validate(result)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run()
