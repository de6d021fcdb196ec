"""Compares the subscriber's log with the tasks that ended."""

from collections import Counter, defaultdict

ENDINGS = {"completed": "task.completed", "error": "task.failed", "cancelled": "task.cancelled"}


def announced(history, evidence):
    """Each ending, skipped slot and pause has exactly one event id, which the subscriber has accepted."""
    if history.events is None:
        return
    bodies = {event.webhook_id: event.body for event in history.events}
    accepted = {event.webhook_id for event in history.events if event.accepted}
    yield from (f"the event {id} was never accepted" for id in bodies.keys() - accepted)

    endings, skipped, questions = defaultdict(list), Counter(), Counter()
    for body in bodies.values():
        data = body["data"]
        if body["type"] in ENDINGS.values():
            endings[data["task_id"]].append(body["type"])
        elif body["type"] == "slots.skipped":
            skipped[data["task_id"]] += data["missed_slots"]
        elif body["type"] == "run.paused":
            questions[data["question_id"]] += 1
        elif not (body["type"] == "schedule.suspended" and history.has_lost_rights):
            yield f"{body} has no cause"
    if list(questions.values()) != [1] * len(history.replies):
        yield f"{len(history.replies)} pauses had the events {dict(questions)}"
    if history.deleted:
        # Its rows are gone, but each task that the receiver saw has ended, if only by the deletion.
        for task in {delivery.task for delivery in history.deliveries if delivery.task} | endings.keys():
            if len(endings[task]) != 1:
                yield f"the deleted task {task} had the events {endings[task]}"
        return
    for task in history.tasks:
        expected = [ENDINGS[task.status]] if task.status in ENDINGS and not task.missed_slots else []
        found = endings.pop(task.id, []), skipped.pop(task.id, 0)
        if found != (expected, task.missed_slots):
            yield f"{task} had the events {found[0]}, and events for {found[1]} skipped slots"
    yield from (f"the task {task} has events, and does not exist" for task in {*endings, *skipped})


def same_event(history, evidence):
    """Every request is signed, and says under one id what each other request with that id says."""
    first = {}
    for event in history.events or ():
        if not event.is_signed or event.body["id"] != event.webhook_id:
            yield f"{event} is not signed under its own id"
        if first.setdefault(event.webhook_id, event.body) != event.body:
            yield f"{event.webhook_id} came with different bodies"
