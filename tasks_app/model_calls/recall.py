"""Beat's part in waiting: it queues parked runs again shortly before their turn."""

from datetime import datetime

from tasks_app.lifecycle import staging
from tasks_app.model_calls import rate_limits
from tasks_app.models import ACTIVE, Run, Stage, WaitingFor


def recall_parked(now: datetime) -> None:
    parked = Run.objects.filter(stage=Stage.PARKED)
    staging.restage(parked.filter(parked_until__lte=now), Stage.READY)
    if lines := rate_limits.lines():
        due = [ticket.run_id for line in lines for ticket in _due(line)]
        staging.restage(parked.filter(pk__among=due), Stage.READY)
    else:
        # Redis has lost the lines, so the runs must join them again.
        staging.restage(parked.filter(waiting_for=WaitingFor.PROVIDER), Stage.READY)


def _due(line: rate_limits.Line) -> list[rate_limits.Ticket]:
    while True:
        tickets, due = line.front()
        active = Run.objects.filter(ACTIVE, pk__among=[ticket.run_id for ticket in tickets])
        wanted = set(active.values_list("pk", flat=True))
        if not (gone := [ticket for ticket in tickets if ticket.run_id not in wanted]):
            return tickets[:due]
        line.leave(*gone)
