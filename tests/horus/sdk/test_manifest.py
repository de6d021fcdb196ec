"""A model is offered the same tool, whether the worker has imported it or a project has described it."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

import horus
from horus.sdk import declarations, manifest
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.tools import functions


class Order(BaseModel):
    """What to buy."""

    item: str = Field(description="Its name.")
    count: int = 1


class Tree(BaseModel):
    branches: list["Tree"]


@dataclass
class Point:
    x: float


def google(ctx: horus.Context, day: date, size: Literal["s", "l"] = "s", note=None):
    """Book a day.

    Args:
        day: When.
        size: How large.
    """


def sphinx(title: "str", most: Annotated[int, Field(gt=0, description="The limit.")] = 3):
    """Search.

    :param title: What to look for.
    """


def nested(orders: list[Order], at: Point | None = None): ...
def lone(ctx, order: Order): ...
def lone_dataclass(point: Point): ...
def recursive(tree: Tree): ...
async def bare(): ...
def open_ended(name: str, **more: int): ...


def described(function, monkeypatch):
    monkeypatch.setattr(declarations, "TOOLS", {"tool": function})
    return json.loads(json.dumps(manifest.describe_tools()))["tool"]


@pytest.mark.parametrize(
    "function", [google, sphinx, nested, lone, lone_dataclass, recursive, bare, open_ended]
)
def test_a_described_tool_is_offered_as_an_imported_one_is(function, monkeypatch):
    there, here = described(function, monkeypatch), functions._describe("tool", function)
    offered = functions.define("tool", there)

    assert offered.parameters_json_schema == here.tool_def.parameters_json_schema
    assert (offered.description, there["lone"]) == (here.description, here.function_schema.single_arg_name)


def test_a_tool_without_a_schema_fails_only_where_it_is_used(monkeypatch):
    def takes_an_error(what: EndTurn): ...

    tool = described(takes_an_error, monkeypatch)
    with pytest.raises(EndTurn) as ended:
        functions.define("tool", tool)
    assert "The tool tool cannot be described" in ended.value.result.error
