"""One schedule with everything that its page can show, and every trouble that it can have at once."""

import json

from horus.core import clock
from horus.core.ids import new_id
from schedules.inbox import items
from schedules.operations import backfills, create_schedule, run_now, update_schedule
from tasks_app.lifecycle.work import Result
from tasks_app.models import JobState, RunStatus, Trigger, Usage
from tasks_app.spending import ledger
from tasks_app.targets.agent.profiles import create_agent
from tests.support import engine


def add_troubled(owner, text):
    """`text` is in its names, prompt, state, inputs, question and errors."""
    model = {"model": "tiny", "base_url": "http://127.0.0.1:9/v1", "input_price": 1, "output_price": 1}
    create_agent({"name": text, "tenants": ["*"], **model})
    create_schedule(owner, {"name": f"{text} leader", "cron": "@daily", "task": "echo"})
    when = {"cron": "0 7 * * *", "timezone": "Europe/Berlin", "webhook": "github", "after": f"{text} leader"}
    what = {"agent": text, "prompt": text, "deliver_to": ["https://hooks.example/a"], "daily_budget_usd": 1}
    schedule = create_schedule(owner, {"name": text, **when, **what, "skip_dates": ["2090-12-24"]})
    for result in (
        Result(RunStatus.SUCCEEDED, output=text),
        Result.failure(text, retryable=False),
        Result(RunStatus.PAUSED, question=text, awaiting="answer"),
    ):
        run = run_now(owner, schedule.pk, {"input": {text: text}})
        engine.finish(engine.start(), result)
        # Its deliveries.
        engine.finish(engine.start(), Result.failure(text, retryable=False))
    follower = create_schedule(owner, {"name": f"{text} follower", "after": text, "task": "echo"})
    update_schedule(owner, follower.pk, {"paused_until": "2090-01-01T00:00:00Z"})
    spent = {"run_id": run.pk, "schedule_id": schedule.pk, "owner_id": owner.pk, "tenant_id": owner.tenant_id}
    ledger.record([Usage(id=new_id(), **spent, cost_usd="1.25", created_at=clock.now(), agent=text)])
    JobState.objects.create(job=schedule.job, value=json.dumps({text: text}))
    items.add([(schedule.pk, json.dumps(text))] * 3, Trigger.WEBHOOK, clock.now(), is_new=False)
    backfills.start(owner, schedule.pk, {"from": "2026-01-01T00:00:00Z", "to": "2026-01-31T00:00:00Z"})
    return schedule
