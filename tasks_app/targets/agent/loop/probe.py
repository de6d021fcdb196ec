"""The run behind `horus agent test`: one small call to the agent's own model.

The agent's instructions and tools are left out, so that nothing is done in the world.
"""

from copy import copy
from typing import Any

from pydantic_ai.messages import ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.models import Agent
from tasks_app.spending import prices
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.targets.agent.errors import EndTurn
from tasks_app.targets.agent.loop import replies
from tasks_app.targets.agent.providers.calls import Caller
from tasks_app.targets.agent.providers.clients import Providers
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

    prompt, why_no_tools = execution.work.job.prompt, "The model did not call the tool that it was told to."
    try:
        response = await ask(f"{prompt} Do so by calling the tool {_SAY.name}.", _SAY)
    except EndTurn as end:
        # Servers refuse the whole request if their model cannot use tools.
        if "tool" not in (end.result.error or "").lower():
            raise
        response, why_no_tools = await ask(prompt), str(end.result.error)
    said = next((call.args_as_dict().get("text") for call in response.tool_calls), None)
    if not (answer := said or response.text):
        hint = " It ran out of tokens: raise max_output_tokens." * (response.finish_reason == "length")
        raise EndTurn.failure(f"The model's answer was empty.{hint}")
    findings = {"answer": answer, "tools_work": bool(said), "why_no_tools": None if said else why_no_tools}
    return outcomes.report(findings | _prices(endpoints_of(agent)[0]))


def _prices(endpoint: Endpoint) -> dict[str, Any]:
    def per_million(tokens: RequestUsage) -> float | None:
        cost = prices.cost_of(endpoint, tokens)
        return None if cost is None else float(cost * 1_000_000 / _SAMPLE_TOKENS)

    return {
        "input_price": per_million(RequestUsage(input_tokens=_SAMPLE_TOKENS)),
        "output_price": per_million(RequestUsage(output_tokens=_SAMPLE_TOKENS)),
        "has_own_prices": endpoint.has_own_prices,
    }
