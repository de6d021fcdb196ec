"""The run behind `horus agent test`: one small call to the agent's own model.

The agent's instructions and tools are left out, so that nothing is done in the world.
"""

from copy import copy
from typing import Any

from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from horus.core.text import as_text
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.model_calls.providers.clients import Providers
from tasks_app.models import Agent
from tasks_app.spending import prices
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import replies
from tasks_app.targets.agent.loop.calls import Caller
from tasks_app.targets.agent.tools import outcomes
from tasks_app.targets.agent.tools.base import define

_SAY = define("say", "Say something to the user.", text="What to say.")
# Some models cost more for each token of a long request.
_SAMPLE_TOKENS = 1000


async def probe(execution: Execution, agent: Agent, providers: Providers) -> Result:
    # A fallback would hide that the model itself does not answer.
    agent = copy(agent)
    agent.fallbacks = []

    async def ask(prompt: str, *tools: ToolDefinition) -> ModelResponse:
        caller = Caller(execution, agent, providers)
        response = await caller.respond([ModelRequest([UserPromptPart(prompt)])], tools)
        replies.make_safe(response)
        return response

    prompt = execution.work.job.prompt
    try:
        response = await ask(f"{prompt} Do so by calling the tool {_SAY.name}.", _SAY)
    except EndTurn as end:
        # Servers refuse the whole request if their model cannot use tools.
        if "tool" not in (end.result.error or "").lower():
            raise
        answer, why_no_tools = replies.answer_in(await ask(prompt)), end.result.error
    else:
        answer, why_no_tools = _read(response)
    findings = {"answer": answer, "tools_work": why_no_tools is None, "why_no_tools": why_no_tools}
    return outcomes.report(findings | _prices(endpoints_of(agent)[0]))


def _read(response: ModelResponse) -> tuple[str, str | None]:
    """What the model said, and what is wrong with its use of the tool."""
    if response.tool_calls:
        call = response.tool_calls[0]
        if isinstance(said := call.args_as_dict().get("text"), str):
            return said, None
        return f"{call.tool_name} {as_text(call.args)}", "The model called the tool with wrong arguments."
    if response.finish_reason == "length":
        return replies.answer_in(response), "The model ran out of tokens. Raise max_output_tokens."
    return replies.answer_in(response), "The model did not call the tool that it was told to."


def _prices(endpoint: Endpoint) -> dict[str, Any]:
    def per_million(tokens: RequestUsage) -> float | None:
        cost = prices.cost_of(endpoint, tokens)
        return None if cost is None else float(cost * 1_000_000 / _SAMPLE_TOKENS)

    return {
        "input_price": per_million(RequestUsage(input_tokens=_SAMPLE_TOKENS)),
        "output_price": per_million(RequestUsage(output_tokens=_SAMPLE_TOKENS)),
        "has_own_prices": endpoint.has_own_prices,
    }
