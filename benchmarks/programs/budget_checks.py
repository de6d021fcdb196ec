"""Times what budgets add to a model call, through Horus's own code. It prints the medians as JSON."""

import json
import statistics
import sys
import time
from decimal import Decimal

from horus.cli import set_up_django

WARM_UP = 20


def measure(schedule_id: str, calls: int) -> dict[str, float]:
    from horus.accounts.models import BUDGETS, Account, Tenant
    from horus.core import clock
    from horus.core.ids import new_id
    from tasks_app.lifecycle.work import Work
    from tasks_app.models import Job, Kind, Trigger, Usage
    from tasks_app.spending import budgets, ledger

    ample = dict.fromkeys(BUDGETS, 10**7)
    Tenant.objects.update(**ample)
    Account.objects.update(**ample)
    Job.objects.update(**ample, max_cost_usd=10**7)
    job = Job.objects.select_related("owner__tenant", "agent").get(pk=schedule_id)
    work = Work(new_id(), new_id(), new_id(), job, Kind.AGENT, 1, Trigger.MANUAL, None, clock.now())
    holders = {"schedule_id": job.pk, "owner_id": job.owner_id, "tenant_id": job.owner.tenant_id}
    seconds: dict[str, list[float]] = {"check": [], "record": []}
    for _ in range(WARM_UP + calls):
        call = Usage(
            id=new_id(),
            run_id=work.run_id,
            agent=str(job.agent),
            model="slow",
            cost_usd=Decimal("0.001"),
            created_at=clock.now(),
            **holders,
        )
        began = time.perf_counter()
        if not budgets.reserve(work, budgets.budgets_of(work), call.pk, Decimal("0.01"), call.model):
            raise RuntimeError("The budgets had no room.")
        reserved = time.perf_counter()
        ledger.record([call])
        seconds["check"].append(reserved - began)
        seconds["record"].append(time.perf_counter() - reserved)
    return {name: statistics.median(each[WARM_UP:]) for name, each in seconds.items()}


if __name__ == "__main__":
    set_up_django()
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]))))
