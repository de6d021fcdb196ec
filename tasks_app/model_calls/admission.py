"""Lets one run's model calls through, and accounts for them.

permit = await admission.admit(call)    # waits for the provider, and reserves under the budgets
...                                     # the caller makes the call
await admission.settle(permit, usage)   # or `give_up`; and `slow_down` after a rate limit
"""

import asyncio
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import partial
from typing import NamedTuple, TypeVar
from uuid import UUID

from django.conf import settings
from pydantic_ai.usage import RequestUsage

from horus.core.ids import new_id
from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result
from tasks_app.model_calls import rate_limits
from tasks_app.model_calls.rate_limits import Line, Ticket
from tasks_app.model_calls.waiting import NotAdmitted, Waiting
from tasks_app.models import Agent, WaitingFor
from tasks_app.spending import budgets, prices
from tasks_app.spending.endpoints import Endpoint, endpoints_of
from tasks_app.spending.usage import TOKENS

# A call without a limit on its answer has no greatest cost.
OUTPUT_TOKENS_UNDER_BUDGET = 8192
# Prose runs to about four bytes a token. Providers add a preamble when tools are offered.
BYTES_PER_TOKEN = 2
PREAMBLE_TOKENS = 500
# A run in line asks this often, because the pace may have changed.
ASKING_SECONDS = 1
# A parked run comes back by itself after this long, or as long as it has waited, should beat not recall it.
UNRECALLED_SECONDS = 120
LONGEST_PARKED_FOR_BUDGET = 30

T = TypeVar("T")

# A Redis that hangs must not use up the loop's own threads, which every other run needs.
_redis_calls = ThreadPoolExecutor(4, thread_name_prefix="horus-rate-limits")


class Call(NamedTuple):
    endpoint: Endpoint
    key: str
    # Asked only where a budget applies.
    request_bytes: Callable[[], int]
    # If so, a long wait for a provider that refuses calls raises ProviderBusy.
    has_fallback: bool = False
    # The most that it can be answered with, where its caller and not the agent decides that.
    output_tokens: int | None = None


class Permit(NamedTuple):
    call: Call
    id: UUID
    number: int
    max_output_tokens: int | None
    reserved: Decimal | None = None


class ProviderBusy(Exception):
    def __init__(self) -> None:
        super().__init__("The provider is limiting calls, and the wait would be long.")


class Admission:
    def __init__(self, execution: Execution, agent: Agent) -> None:
        self._execution = execution
        self._agent = agent
        self._ticket = Ticket(execution.work.job.owner_id, execution.work.run_id)
        self._waiting = Waiting(execution)
        self._has_unreserved_cost = False

    async def check_budgets(self) -> bool:
        """Raise Spent if a budget is. False while only calls in flight are in the way."""
        call = self._execution.database.call
        limits = await call(budgets.budgets_of, self._execution.work)
        return not limits or await call(budgets.has_room, limits)

    async def wait_until_near(self, call: Call) -> None:
        """For a run with costly preparations: if it is to be parked, that happens before them."""
        with self._execution.not_working():
            await self._wait_for_provider(call, take=False)

    async def stay_in_place(self) -> None:
        """From now on the run is never parked. A handler's code cannot go on at another time."""
        self._waiting.may_park = False
        await self._waiting.note(None)

    async def admit(self, call: Call) -> Permit:
        """Wait until the call may start. Raises NotAdmitted, ProviderBusy, Spent or Halted."""
        execution = self._execution
        with execution.not_working():
            # A turn that is not used at once is lost, or calls would bunch up behind a budget.
            while not (permit := await self._reserve(call, await self._wait_for_provider(call))):
                await self._wait_for_budgets()
        return permit

    async def settle(self, permit: Permit, usage: RequestUsage, served: dict[str, str] | None = None) -> None:
        endpoint = permit.call.endpoint
        # A server that reports no tokens has not said that the call was free.
        is_measured = bool(usage.input_tokens or usage.output_tokens)
        cost = prices.cost_of(endpoint, usage, served) if is_measured else None
        tokens = {name: max(getattr(usage, name), 0) for name in TOKENS}
        self._execution.record_usage(endpoint.model, cost, tokens, permit.id if is_measured else None)
        self._has_unreserved_cost |= (cost or 0) > (permit.reserved or 0)
        if not is_measured:
            await self.give_up(permit, may_be_billed=True)

    async def give_up(self, permit: Permit, *, may_be_billed: bool) -> None:
        if permit.reserved is not None:
            await self._execution.database.call(
                budgets.forfeit if may_be_billed else budgets.release, permit.id
            )

    async def slow_down(self, permit: Permit, retry_after: float) -> None:
        """Tell every run on this endpoint and key that the provider refused the call for its rate."""
        await _in_redis(partial(self._line(permit.call).refused, permit.number, retry_after))

    def _line(self, call: Call) -> Line:
        return Line.of(call.endpoint, call.key, self._agent.pk, self._agent.requests_per_minute)

    async def _wait_for_provider(self, call: Call, *, take: bool = True) -> int:
        """Returns the call's number."""
        line, waiting = self._line(call), self._waiting
        ask = partial(line.ask, self._ticket, take=take)
        near_enough = 0 if take else rate_limits.PATIENCE_SECONDS
        if (answer := await _in_redis(ask)).wait <= near_enough:
            return answer.call
        stays_in_line = False
        try:
            await self.check_budgets()
            while answer.wait > near_enough:
                is_long = answer.wait > rate_limits.PATIENCE_SECONDS
                left = settings.HORUS_PROVIDER_WAIT_SECONDS - waiting.provider_seconds
                if call.has_fallback and answer.is_refusing and (is_long or left <= 0):
                    raise ProviderBusy
                if left <= 0:
                    raise NotAdmitted(_waited_too_long(call.endpoint, answer.is_refusing))
                await waiting.note(WaitingFor.PROVIDER)
                if not await waiting.in_place(min(answer.wait, ASKING_SECONDS, left), is_long=is_long):
                    stays_in_line = True
                    raise NotAdmitted(Result.put_off(min(max(waiting.seconds, UNRECALLED_SECONDS), left)))
                answer = await _in_redis(ask)
            stays_in_line = not take
            return answer.call
        finally:
            if answer.wait and not stays_in_line:
                await _in_redis(partial(line.leave, self._ticket))

    async def _wait_for_budgets(self) -> None:
        waiting = self._waiting
        # What is in the way may be the reservation of this run's last call.
        await self._execution.recorded()
        while not await self.check_budgets():
            await waiting.note(WaitingFor.BUDGET)
            is_long = waiting.seconds > rate_limits.PATIENCE_SECONDS
            if not await waiting.in_place(random.uniform(0.2, 0.6), is_long=is_long):
                seconds = min(1 + waiting.seconds / 4, LONGEST_PARKED_FOR_BUDGET)
                raise NotAdmitted(Result.put_off(seconds * random.uniform(0.5, 1)))

    async def _reserve(self, call: Call, number: int) -> Permit | None:
        """None while the budgets have no room."""
        execution, database = self._execution, self._execution.database
        permit = Permit(call, new_id(execution.now()), number, self._agent.max_output_tokens)
        reserving = None
        try:
            if limits := await database.call(budgets.budgets_of, execution.work):
                self._require_prices(call)
                # Until a call's usage is stored, only its reservation counts.
                if self._has_unreserved_cost:
                    self._has_unreserved_cost = False
                    await execution.recorded()
                most = self._agent.max_output_tokens or OUTPUT_TOKENS_UNDER_BUDGET
                most = most if call.output_tokens is None else call.output_tokens
                tokens = call.request_bytes() // BYTES_PER_TOKEN + PREAMBLE_TOKENS
                cost = prices.most_for(call.endpoint, RequestUsage(input_tokens=tokens, output_tokens=most))
                assert cost is not None
                permit = permit._replace(max_output_tokens=most, reserved=cost)
                reserving = asyncio.create_task(
                    database.call(
                        budgets.reserve, execution.work, limits, permit.id, cost, call.endpoint.model
                    )
                )
                if not await asyncio.shield(reserving):
                    return None
            await self._waiting.note(None)
            with execution.between_steps():
                return permit
        except BaseException:
            # A cancel does not stop the thread that writes the reservation.
            if reserving and await reserving:
                await self.give_up(permit, may_be_billed=False)
            raise

    def _require_prices(self, call: Call) -> None:
        own, *fallbacks = endpoints_of(self._agent)
        for endpoint in (call.endpoint, *fallbacks) if call.has_fallback else (call.endpoint,):
            if not prices.is_priced(endpoint):
                how = "name a model that the price table knows"
                if endpoint.model == own.model:
                    how = f"horus agent edit {self._agent.name} --input-price USD --output-price USD"
                elif endpoint in fallbacks:
                    how = "give that fallback an input_price and an output_price"
                cause = f"A budget applies, and the price of {endpoint.model} is not known. To set one: {how}"
                raise NotAdmitted(Result.failure(cause, retryable=False))


def _waited_too_long(endpoint: Endpoint, is_refusing: bool) -> Result:
    why = (
        "Its provider kept refusing calls" if is_refusing else "The agent's requests_per_minute left no room"
    )
    return Result.failure(
        f"Gave up after waiting {settings.HORUS_PROVIDER_WAIT_SECONDS:g} s for {endpoint.model} "
        f"(HORUS_PROVIDER_WAIT_SECONDS). {why}."
    )


async def _in_redis(function: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_redis_calls, function)
