"""What a handler or a tool reports through `ctx.record_usage`."""

import asyncio
from decimal import Decimal
from typing import Any

from tasks_app.execution.base import Execution
from tasks_app.spending.endpoints import Endpoint
from tasks_app.spending.provider_catalog import PROVIDERS


class ReportedUsage:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._pricing: list[asyncio.Task[None]] = []

    def add(self, report: dict[str, Any]) -> None:
        self._pricing.append(asyncio.create_task(self._record(**report)))

    async def recorded(self) -> None:
        """The money is spent, so a run that is being stopped does not stop this."""
        if self._pricing:
            with self._execution.not_working():
                await asyncio.wait(self._pricing)

    async def _record(self, model: str, cost_usd: float | None, **tokens: int) -> None:
        if cost_usd is None:
            cost = await asyncio.to_thread(_listed_cost, model, tokens)
        else:
            cost = round(Decimal(str(cost_usd)), 10)
        self._execution.record_usage(model, cost, tokens)


def _listed_cost(model: str, tokens: dict[str, Any]) -> Decimal | None:
    # These take seconds to import, which a worker that runs only plain handlers is spared.
    from pydantic_ai.usage import RequestUsage

    from tasks_app.spending import prices

    if not any(tokens.values()):
        return None
    # A bare name is priced as it would be at a server that the table does not know.
    has_provider = model.partition(":")[0] in PROVIDERS
    return prices.cost_of(Endpoint(model, "" if has_provider else "unknown"), RequestUsage(**tokens))
