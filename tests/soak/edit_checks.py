"""Compares the changes that were acknowledged with what ran after them."""

import math

KINDS = {"handler_url": "http", "task": "task", "agent": "agent"}


def obeyed(history, evidence):
    """A pause, a new target or a loss of rights holds for each slot after its answer, until it is undone."""
    slots = {task.id: task.slot for task in history.tasks}
    runs = [
        (slots[run.task], run.started, run) for run in history.runs if run.started and slots.get(run.task)
    ]
    arrivals = [(each.slot, each.arrived, each) for each in history.deliveries if each.slot]
    # A run starts before its owner's rights are checked, so without them only nothing may arrive.
    for field, forbidden in (("enabled", runs + arrivals), ("roles", arrivals)):
        for edit, undone in _spans(history, {field}):
            if not edit.fields[field]:
                yield from (f"{each} came after {edit}" for each in _within(forbidden, edit, undone))
    # A run keeps its first start, but takes its schedule's target anew when it resumes.
    runs = [(slot, (run.finished or math.inf) if run.resumes else began, run) for slot, began, run in runs]
    for edit, undone in _spans(history, KINDS.keys()):
        (kind,) = (kind for field, kind in KINDS.items() if field in edit.fields)
        yield from (f"{run} came after {edit}" for run in _within(runs, edit, undone) if run.kind != kind)


def _spans(history, fields):
    """Each edit of one of the fields, and when the next was asked for."""
    edits = [edit for edit in history.edits if edit.fields.keys() & fields]
    return zip(edits, [*(edit.asked for edit in edits[1:]), math.inf], strict=False)


def _within(starts, edit, undone):
    return [each for slot, moment, each in starts if edit.answered < slot and moment < undone]
