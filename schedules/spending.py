"""What a page of schedules has spent and is likely to spend, in a fixed number of statements."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import NamedTuple
from uuid import UUID

from django.db.models import F, Window
from django.db.models.functions import RowNumber

from horus.accounts.models import Account
from schedules.models import Schedule
from schedules.triggers.clock.cron import CronError
from schedules.triggers.clock.timing import Timing
from tasks_app.models import Run, RunStatus
from tasks_app.spending import prices, totals, unpriced
from tasks_app.spending.budgets import Budget, budgets_on
from tasks_app.spending.totals import Holder, Sums
from tasks_app.spending.usage import start_of_month, start_of_next_month

RECENT_RUNS = 10
_WORKED = (RunStatus.SUCCEEDED, RunStatus.FAILED, RunStatus.INTERRUPTED)


class Typical(NamedTuple):
    """A recent task, with its retries, on average."""

    cost: Decimal
    seconds: float


class Spending:
    def __init__(self, schedules: Sequence[Schedule], now: datetime) -> None:
        self.now = now
        owner_ids = {schedule.job.owner_id for schedule in schedules}
        self._owners = Account.objects.select_related("tenant").in_bulk(owner_ids)
        keys = {Holder.SCHEDULE.key(schedule.id): schedule for schedule in schedules}
        shared = {budget.key for owner in self._owners.values() for budget in _budgets_above(owner)}
        self.used = totals.read({*keys, *shared}, now)
        # A handler shows that it spends only by having done so.
        spenders = totals.ever_charged(keys)
        self._paying = {each.id for key, each in keys.items() if each.job.agent or key in spenders}
        self._typical = _typical_tasks(self._paying, now)
        self._unpriced_models = cache(prices.unpriced_models)
        self._slots = cache(Timing.estimate_slots)

    def this_month(self, schedule: Schedule) -> Sums:
        return self.used[Holder.SCHEDULE.key(schedule.id)].monthly

    def is_unpriced(self, schedule: Schedule) -> bool:
        return self._lacks_prices(schedule) or self.this_month(schedule).unpriced_calls > 0

    def budgets(self, schedule: Schedule, viewer: Account) -> list[Budget]:
        """An account's sums include its chats, which a schedule admin may not see."""
        owner = self._owners[schedule.job.owner_id]
        is_private = viewer.pk != owner.pk and not viewer.is_operator
        return budgets_on(schedule.job) + (budgets_on(owner.tenant) if is_private else _budgets_above(owner))

    def warnings(self, schedule: Schedule) -> list[str]:
        return unpriced.warnings_about_job(schedule.job, self._owners[schedule.job.owner_id])

    def forecast(self, schedule: Schedule) -> Decimal | None:
        """Budgets are not allowed for. Inputs cannot be foreseen, so they are taken to keep their pace."""
        by_slots = self._forecast_by_slots(schedule)
        if by_slots is None or not (schedule.enabled and (schedule.webhook or schedule.after_id)):
            return by_slots
        start = start_of_month(self.now)
        pace = (start_of_next_month(self.now) - start) / max(self.now - start, timedelta(days=1))
        return max(by_slots, round(self.this_month(schedule).spent * Decimal(pace), 6))

    def _forecast_by_slots(self, schedule: Schedule) -> Decimal | None:
        """What is spent, and a typical task for each slot that is left."""
        spent = self.this_month(schedule).spent
        if schedule.id not in self._paying:
            return spent
        if self._lacks_prices(schedule):
            return None
        end = start_of_next_month(self.now)
        try:
            is_to_fire = schedule.enabled or schedule.paused_until
            slots = self._slots(schedule.clock, schedule.paused_until or self.now, end) if is_to_fire else 0
        except CronError:
            return None
        if not slots:
            return spent
        if (typical := self._typical.get(schedule.id)) is None:
            return None
        if typical.seconds:
            # It has one run at a time.
            slots = min(slots, int((end - self.now).total_seconds() / typical.seconds) + 1)
        return round(spent + slots * typical.cost, 6)

    def _lacks_prices(self, schedule: Schedule) -> bool:
        return bool((agent := schedule.job.agent) and self._unpriced_models(agent))


def typical_cost(schedule: Schedule, now: datetime) -> Decimal | None:
    """Of one task. None if it has no recent run with a known price."""
    typical = _typical_tasks({schedule.id}, now).get(schedule.id)
    return typical.cost if typical else None


def _budgets_above(owner: Account) -> list[Budget]:
    return budgets_on(owner) + budgets_on(owner.tenant)


def _typical_tasks(schedule_ids: set[UUID], now: datetime) -> dict[UUID, Typical]:
    """Runs that made no call count too. Those with an unpriced call tell nothing."""
    if not schedule_ids:
        return {}
    rank = Window(RowNumber(), partition_by=F("job"), order_by="-pk")
    worked = Run.objects.filter(task__job__among=schedule_ids, status__in=_WORKED).annotate(rank=rank)
    runs = list(worked.filter(rank__lte=RECENT_RUNS).values_list("pk", "job", "task", "worked_ms"))
    used = totals.read([Holder.RUN.key(run_id) for run_id, *_ in runs], now)
    known = defaultdict(list)
    for run_id, job_id, task_id, worked_ms in runs:
        if not (sums := used[Holder.RUN.key(run_id)].monthly).unpriced_calls:
            known[job_id].append((task_id, sums.spent, worked_ms))
    typical = {}
    for job_id, rows in known.items():
        task_ids, costs, durations = zip(*rows, strict=True)
        tasks = len(set(task_ids))
        typical[job_id] = Typical(sum(costs, Decimal(0)) / tasks, sum(durations) / 1000 / tasks)
    return typical
