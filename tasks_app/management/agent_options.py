"""The options that `agent create` and `agent edit` share, named after the fields that they set."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Option

from horus.core.cli import options
from horus.core.cli.commands import given
from horus.core.cli.options import option
from tasks_app.spending.endpoints import PRICES

_MODEL, _PRICES, _TOOLS, _USE = "Model", "Prices, per million tokens", "Tools", "Use and limits"


def agent_fields(
    *,
    model: Annotated[
        str | None,
        option(
            _MODEL, "--model", value="MODEL", help="anthropic:NAME, openai:NAME, or a name at --base-url."
        ),
    ] = None,
    base_url: Annotated[
        str | None,
        option(_MODEL, "--base-url", value="URL", help="A server that speaks OpenAI's chat completions."),
    ] = None,
    api_key_env: Annotated[
        str | None, option(_MODEL, "--api-key-env", value="VAR", help="The variable that holds the key.")
    ] = None,
    instructions: Annotated[
        str | None,
        option(_MODEL, "--instructions", value="TEXT", help="What the model is told in every run."),
    ] = None,
    fallbacks: Annotated[
        list[str] | None,
        option(_MODEL, "--fallback", value="MODEL", help="Tried when the model fails. A name, or JSON."),
    ] = None,
    input_price: Annotated[
        str | None, option(_PRICES, "--input-price", value="USD", help="Of what it is sent.")
    ] = None,
    output_price: Annotated[
        str | None, option(_PRICES, "--output-price", value="USD", help="Of what it answers.")
    ] = None,
    cache_read_price: Annotated[
        str | None, option(_PRICES, "--cache-read-price", value="USD", help="Default: the input price.")
    ] = None,
    cache_write_price: Annotated[
        str | None, option(_PRICES, "--cache-write-price", value="USD", help="Default: the input price.")
    ] = None,
    tools: Annotated[
        list[str] | None, option(_TOOLS, "--tool", value="NAME", help="A tool that it may use.")
    ] = None,
    needs_approval: Annotated[
        list[str] | None,
        option(_TOOLS, "--needs-approval", value="TOOL", help="A tool that waits for a yes, or *."),
    ] = None,
    mcp_servers: Annotated[
        list[str] | None,
        option(_TOOLS, "--mcp", value="URL", help="An MCP server over HTTP. Or any server, as JSON."),
    ] = None,
    mcp_commands: Annotated[
        list[str] | None, option(_TOOLS, "--mcp-command", value="CMD", help="An MCP server over stdio.")
    ] = None,
    fetch_networks: Annotated[
        list[str] | None,
        option(_TOOLS, "--fetch-network", value="CIDR", help="A non-public network for fetch_url."),
    ] = None,
    outcome_tools: Annotated[
        bool | None,
        Option(
            "--outcome-tools/--no-outcome-tools", help="Off for models without tools.", rich_help_panel=_TOOLS
        ),
    ] = None,
    description: Annotated[
        str | None, option(_USE, "--description", value="TEXT", help="Shown to those who may use it.")
    ] = None,
    tenants: Annotated[
        list[str] | None, option(_USE, "--tenant", value="NAME", help="Who may use it, or * for all.")
    ] = None,
    roles: Annotated[
        list[str] | None, option(_USE, "--role", value="ROLE", help="If any are given, a user needs one.")
    ] = None,
    max_steps: Annotated[
        int | None, option(_USE, "--max-steps", value="N", help="Model calls in one run.")
    ] = None,
    max_output_tokens: Annotated[
        str | None, option(_USE, "--max-output-tokens", value="N", help="Of one call, or none.")
    ] = None,
    max_concurrency: Annotated[
        str | None, option(_USE, "--max-concurrency", value="N", help="Its runs at once, or none.")
    ] = None,
    active: Annotated[
        bool | None, Option("--active/--inactive", help="Whether it may run.", rich_help_panel=_USE)
    ] = None,
) -> dict[str, Any]:
    fields = options.read(given(**locals()), _READERS)
    if "mcp_commands" in fields:
        fields["mcp_servers"] = fields.get("mcp_servers", []) + fields.pop("mcp_commands")
    return fields


def _objects(key: str) -> Callable[[list[str]], list[Any]]:
    """Each item is JSON, or the value of its main field."""
    return lambda items: [
        options.from_json(item) if item.startswith("{") else {key: item} for item in items if item
    ]


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(PRICES, options.dollars),
    **dict.fromkeys(("tools", "needs_approval", "fetch_networks", "tenants", "roles"), options.listed),
    **dict.fromkeys(("max_output_tokens", "max_concurrency"), options.optional_number),
    "fallbacks": _objects("model"),
    "mcp_servers": _objects("url"),
    "mcp_commands": _objects("command"),
}
