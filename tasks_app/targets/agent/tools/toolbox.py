"""Gathers the tools of one run."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from importlib import import_module

from tasks_app.execution.base import Execution
from tasks_app.models import Agent, Trigger
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.runtime import AgentRuntime
from tasks_app.targets.agent.tools import built_in, functions, names, outcomes
from tasks_app.targets.agent.tools.base import Tool
from tasks_app.targets.handler import catalog

EVERY_TOOL = "*"


class Toolbox:
    def __init__(self, tools: list[Tool], endings: list[Tool], needs_approval: list[str]) -> None:
        every = [*tools, *endings]
        offered = names.offered_names([tool.definition.name for tool in every])
        # By the names that the model is offered, as is `needs_approval`.
        self.tools: dict[str, Tool] = {}
        for tool in every:
            if (name := offered[tool.definition.name]) in self.tools:
                raise EndTurn.failure(
                    f"Two tools are named {tool.definition.name}. Give its MCP server a prefix."
                )
            self.tools[name] = replace(tool, definition=replace(tool.definition, name=name))
        aliases = {own: {own, names.simplified(own), name, EVERY_TOOL} for own, name in offered.items()}
        # A misspelt name would otherwise let its tool run unapproved.
        if unknown := sorted(set(needs_approval).difference([EVERY_TOOL], *aliases.values())):
            raise EndTurn.failure(f"The agent wants approval for {unknown[0]}, but has no tool of that name.")
        acting = [tool.definition.name for tool in tools if tool is not built_in.ASK_HUMAN]
        self.needs_approval = {offered[own] for own in acting if aliases[own].intersection(needs_approval)}


async def open_toolbox(
    agent: Agent, execution: Execution, runtime: AgentRuntime, exits: AsyncExitStack
) -> Toolbox:
    tools = [_named(name, agent, execution, runtime) for name in agent.tools]
    if agent.mcp_servers:
        with execution.not_working():
            servers = await asyncio.to_thread(import_module, "tasks_app.targets.agent.tools.mcp_servers")
        for server in agent.mcp_servers:
            tools += await servers.connect(server, execution, exits)
    work, endings = execution.work, []
    if agent.outcome_tools and work.trigger != Trigger.CHAT:
        endings += [outcomes.NOTHING_TO_REPORT, outcomes.REPORT_FAILURE]
    if work.job.output_schema is not None:
        endings.append(outcomes.final_result(work.job.output_schema))
    return Toolbox(tools, endings, agent.needs_approval)


def _named(name: str, agent: Agent, execution: Execution, runtime: AgentRuntime) -> Tool:
    if name == "ask_human":
        return built_in.ASK_HUMAN
    if name == "fetch_url":
        return built_in.fetch_url(agent, execution, runtime)
    if name not in catalog.tools():
        raise EndTurn.failure(
            f"This worker has no tool named {name}. Check its HORUS_TASK_MODULES and HORUS_SCHEDULE_TOOLS."
        )
    return functions.declared(name, execution, runtime)
