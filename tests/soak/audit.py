"""Reads the database into the histories, and sums up a run."""

from collections import Counter

from tests.soak import agent_checks
from tests.soak.checker import current_deliveries
from tests.soak.evidence import Run, Task, Waiting
from tests.support.ledger import rows

_NEXT_SLOTS = """
    SELECT name, extract(epoch FROM next_run_at)::float
    FROM schedules_schedule JOIN tasks_app_job job ON job.id = job_id
"""
_TASKS = """
    SELECT name, task.id::text, status, CASE WHEN backfill = 0 THEN extract(epoch FROM slot)::bigint END,
        extract(epoch FROM last_slot)::bigint, missed_slots, reason, trigger,
        CASE WHEN backfill = 0 THEN input_json::json ELSE to_json(extract(epoch FROM slot)::bigint) END
    FROM tasks_app_task task JOIN tasks_app_job job ON job.id = job_id WHERE origin <> 'delivery'
    ORDER BY task.id
"""
_WAITING = """
    SELECT name, trigger, input_json::json, extract(epoch FROM item.created_at)::float
    FROM schedules_inboxitem item JOIN tasks_app_job job ON job.id = job_id ORDER BY item.id
"""
_RUNS = """
    SELECT name, task_id::text, attempt, run.kind, status, lease::text,
        extract(epoch FROM started_at)::float, extract(epoch FROM finished_at)::float, resumes
    FROM tasks_app_run run JOIN tasks_app_job job ON job.id = job_id WHERE origin <> 'delivery'
"""


def fill_in(histories, horus, witness, subscriber):
    named = {history.name: history for history in histories}
    for name, next_slot in rows(horus, _NEXT_SLOTS):
        named[name].next_slot = next_slot
    for name, *columns in rows(horus, _TASKS):
        named[name].tasks.append(Task(*columns))
    for name, *columns in rows(horus, _RUNS):
        named[name].runs.append(Run(*columns))
    for name, *columns in rows(horus, _WAITING):
        named[name].waiting.append(Waiting(*columns))
    for name, arrived in witness.log().items():
        named[name].deliveries = arrived
    for name, effects in witness.effects.items():
        named[name].effects = effects
    for history in histories:
        history.events = subscriber.events[history.name]


def figures(evidence):
    histories = evidence.histories
    tasks = {task.id: task for history in histories for task in history.tasks}
    runs = [run for history in histories for run in history.runs]
    deliveries = [delivery for history in histories for delivery in history.deliveries]
    accepted = Counter(delivery.task for delivery in deliveries if delivery.task and delivery.accepted)
    skipped = Counter()
    for task in tasks.values():
        skipped[task.reason] += task.missed_slots
    lateness = sorted(
        run.started - tasks[run.task].slot
        for run in runs
        if run.attempt == 1 and run.started and tasks[run.task].slot
    )
    return {
        "tasks": Counter(task.status for task in tasks.values() if not task.missed_slots),
        "tasks by trigger": Counter(task.trigger for task in tasks.values() if not task.missed_slots),
        "hooks": {"accepted": sum(len(history.hooks or ()) for history in histories)},
        "skipped slots": +skipped,
        "runs by status": Counter(run.status for run in runs),
        "runs by kind": Counter(run.kind for run in runs),
        "deliveries": {
            "in all": len(deliveries),
            "accepted again under the same id": accepted.total() - len(accepted),
            "of a frozen worker's lost runs": len(deliveries)
            - sum(len(current_deliveries(history, evidence)) for history in histories),
        },
        "seconds from slot to start": {
            name: round(lateness[int(share * (len(lateness) - 1))], 2)
            for name, share in (("median", 0.5), ("p90", 0.9), ("p99", 0.99), ("longest", 1))
            if lateness
        },
        **_agent_figures([history for history in histories if history.plan]),
        **_event_figures([event for history in histories for event in history.events]),
    }


def _event_figures(events):
    accepted = [event.webhook_id for event in events if event.accepted]
    return {
        "events": Counter({event.webhook_id: event.body["type"] for event in events}.values()),
        "their requests": {
            "in all": len(events),
            "refused or left hanging": len(events) - len(accepted),
            "accepted again under the same id": len(accepted) - len(set(accepted)),
        },
    }


def _agent_figures(histories):
    effects = [effect for history in histories for effect in history.effects]
    steps = [(history.name, call.step) for history in histories for call in history.deliveries]
    results = [message for history in histories for message in history.transcript if message.role == "tool"]
    replies = [reply.body.get("approve") for history in histories for reply in history.replies]
    return {
        "agents with tools": {
            **Counter(task.status for history in histories for task in history.tasks),
            "resumes": sum(run.resumes for history in histories for run in history.runs),
            "paid calls": len(steps),
            "paid again": len(steps) - len(set(steps)),
        },
        "their tools": {
            "effects": len(effects),
            "repeated under the same id": len(effects) - len({effect.call_id for effect in effects}),
            "outcome unknown": sum(agent_checks.UNKNOWN in result.content for result in results),
        },
        "their questions": {
            "answered": replies.count(None),
            "approved": replies.count(True),
            "denied": replies.count(False),
        },
    }
