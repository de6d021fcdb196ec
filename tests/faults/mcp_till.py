"""A real MCP server whose tools have their effect at a URL. Usage: mcp_till.py PORT"""

import asyncio
import sys

import aiohttp
from mcp import types
from mcp.server.mcpserver import MCPServer

server = MCPServer("till")


async def post(url):
    async with aiohttp.request("POST", url):
        return "Paid."


async def pay(url: str) -> str:
    # What it has begun, it finishes, whatever becomes of its caller.
    return await asyncio.shield(post(url))


server.add_tool(pay, "charge")
server.add_tool(pay, "set_paid", annotations=types.ToolAnnotations(idempotent_hint=True))

if __name__ == "__main__":
    server.run("streamable-http", port=int(sys.argv[1]))
