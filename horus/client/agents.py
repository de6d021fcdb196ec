"""The routes for agents."""

from collections.abc import Iterator
from typing import Any, TypedDict

from typing_extensions import Unpack

from horus.client import shapes
from horus.client.connection import name_segment
from horus.client.routes import PAGE_SIZE, Routes


class AgentOptions(TypedDict, total=False):
    description: str
    instructions: str
    base_url: str
    api_key_env: str
    api_key_secret: str
    model_settings: dict[str, Any]
    input_price: float | None
    output_price: float | None
    cache_read_price: float | None
    cache_write_price: float | None
    fallbacks: list[str | dict[str, Any]]
    max_steps: int
    max_output_tokens: int | None
    max_concurrency: int | None
    requests_per_minute: int | None
    context_tokens: int | None
    resume: bool
    tools: list[str]
    needs_approval: list[str]
    outcome_tools: bool
    mcp_servers: list[dict[str, Any]]
    fetch_networks: list[str]
    active: bool
    tenants: list[str]
    roles: list[str]


class AgentChanges(AgentOptions, total=False):
    name: str
    model: str


class Agents(Routes):
    """All but `list` are for operators."""

    def list(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.Agent]:
        """Those that the caller may use."""
        return self._api.items(shapes.Agent, "/agents", "agents", page_size)

    def profiles(self, *, page_size: int = PAGE_SIZE) -> Iterator[shapes.AgentProfile]:
        """Every agent in full, the inactive ones too."""
        return self._api.items(shapes.AgentProfile, "/agents", "agents", page_size, scope="all")

    def get(self, name: str) -> shapes.AgentProfile:
        return self._api.call(shapes.AgentProfile, "GET", f"/agents/{name_segment(name)}")

    def create(self, name: str, model: str, **fields: Unpack[AgentOptions]) -> shapes.AgentProfile:
        return self._api.call(
            shapes.AgentProfile, "POST", "/agents", {"name": name, "model": model, **fields}
        )

    def update(self, name: str, /, **changes: Unpack[AgentChanges]) -> shapes.AgentProfile:
        """What is left out stays as it is. The keyword `name` renames it."""
        return self._api.call(shapes.AgentProfile, "PATCH", f"/agents/{name_segment(name)}", changes)

    def delete(self, name: str) -> None:
        self._api.delete(f"/agents/{name_segment(name)}")
