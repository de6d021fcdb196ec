"""The MCP server with which an outside assistant manages its user's schedules, through the HTTP API."""
