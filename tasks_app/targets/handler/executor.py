"""Runs a handler, through the meter if it has one."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from tasks_app.execution.base import Execution
from tasks_app.lifecycle.work import Result, Work
from tasks_app.models import AUTOMATIC_TRIGGERS
from tasks_app.spending import budgets
from tasks_app.targets.handler import gates
from tasks_app.targets.handler.processes import HandlerProcesses

if TYPE_CHECKING:
    from tasks_app.targets.handler.meter.executor import Meter


class HandlerExecutor:
    def __init__(self) -> None:
        self._processes = HandlerProcesses()
        self._meter: Meter | None = None

    async def execute(self, execution: Execution) -> Result:
        work, job = execution.work, execution.work.job
        # A handler that is not known to spend money is not stopped by its owner's budget.
        if work.trigger in AUTOMATIC_TRIGGERS and (job.is_metered or job.has_budget):
            try:
                await execution.database.call(_check_budgets, work)
            except budgets.Spent as spent:
                if spent.is_periodic:
                    return spent.skip
        if job.gate and (
            ending := gates.ending_for(job.gate, await self._processes.call(execution, job.gate, None))
        ):
            return ending
        if not job.is_metered:
            return await self._processes.call(execution, job.handler, job.payload, is_last=True)
        if self._meter is None:
            # The providers' SDKs take seconds to import, so they load with the first metered run.
            with execution.not_working():
                module = await asyncio.to_thread(import_module, "tasks_app.targets.handler.meter.executor")
            self._meter = self._meter or module.Meter(self._processes)
        return await self._meter.execute(execution)

    async def close(self) -> None:
        await self._processes.close()
        if self._meter is not None:
            await self._meter.close()


def _check_budgets(work: Work) -> None:
    budgets.has_room(budgets.budgets_of(work))
