"""A run's dealings with money: it reserves each model call under the budgets, and records what it cost."""

import asyncio
import random
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from pydantic_ai.usage import RequestUsage

from horus.core.ids import new_id
from tasks_app.execution.base import Execution
from tasks_app.models import Agent, Usage
from tasks_app.spending import budgets, prices
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.spending.usage import TOKENS
from tasks_app.targets.agent.errors import EndTurn

# A call without a limit on its answer has no greatest cost.
OUTPUT_TOKENS_UNDER_BUDGET = 8192
# Prose runs to about four bytes a token. Providers add a preamble when tools are offered.
BYTES_PER_TOKEN = 2
PREAMBLE_TOKENS = 500


class Permit(NamedTuple):
    call_id: UUID
    max_output_tokens: int | None
    is_reserved: bool


class Meter:
    def __init__(self, execution: Execution, agent: Agent) -> None:
        self._execution = execution
        self._agent = agent

    async def check(self) -> None:
        """Raise Spent if a budget is."""
        call = self._execution.database.call
        await call(budgets.has_room, await call(budgets.budgets_of, self._execution.work))

    async def permit(self, endpoint: Endpoint, request_bytes: Callable[[], int]) -> Permit:
        """Wait until the budgets allow a call, or raise Spent."""
        execution, call_id = self._execution, new_id(self._execution.now())
        with execution.not_working():
            # The last call's usage must be counted, and its reservation gone.
            await execution.recorded()
            while limits := await execution.database.call(budgets.budgets_of, execution.work):
                self._require_prices()
                most = self._agent.max_output_tokens or OUTPUT_TOKENS_UNDER_BUDGET
                tokens = request_bytes() // BYTES_PER_TOKEN + PREAMBLE_TOKENS
                cost = prices.cost_of(endpoint, RequestUsage(input_tokens=tokens, output_tokens=most))
                assert cost is not None
                if await execution.database.call(
                    budgets.reserve, execution.work, limits, call_id, cost, endpoint.model
                ):
                    return Permit(call_id, most, is_reserved=True)
                await asyncio.sleep(random.uniform(0.2, 0.6))
        return Permit(call_id, self._agent.max_output_tokens, is_reserved=False)

    def _require_prices(self) -> None:
        for position, endpoint in enumerate(endpoints_of(self._agent)):
            if not prices.is_priced(endpoint):
                how = (
                    "give that fallback an input_price and an output_price"
                    if position
                    else f"horus agent edit {self._agent.name} --input-price USD --output-price USD"
                )
                cause = f"A budget applies, and the price of {endpoint.model} is not known. To set one: {how}"
                raise EndTurn.failure(cause, retryable=False)

    async def settle(self, permit: Permit, endpoint: Endpoint, usage: RequestUsage) -> None:
        job, owner = self._execution.work.job, self._execution.work.job.owner
        # A server that reports no tokens has not said that the call was free.
        is_measured = bool(usage.input_tokens or usage.output_tokens)
        self._execution.record(
            Usage(
                id=permit.call_id if is_measured else new_id(self._execution.now()),
                run_id=self._execution.work.run_id,
                schedule_id=job.schedule_id,
                schedule_name=job.name if job.schedule_id else "",
                owner_id=owner.pk,
                owner_name=owner.name,
                tenant_id=owner.tenant_id,
                agent=self._agent.name,
                model=endpoint.model,
                cost_usd=prices.cost_of(endpoint, usage) if is_measured else None,
                created_at=self._execution.now(),
                **{name: max(getattr(usage, name), 0) for name in TOKENS},
            )
        )
        if not is_measured:
            await self.give_up(permit, may_be_billed=True)

    async def give_up(self, permit: Permit, *, may_be_billed: bool) -> None:
        if permit.is_reserved:
            await self._execution.database.call(
                budgets.forfeit if may_be_billed else budgets.release, permit.call_id
            )
