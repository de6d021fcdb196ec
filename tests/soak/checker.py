"""Compares what was asked for, what the database holds and what the receivers saw, without Horus's code."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

from tests.soak import agent_checks, edit_checks, event_checks, trigger_checks
from tests.soak.evidence import THAW_SECONDS


def violations(evidence):
    """What is wrong, by the name of the check that found it."""
    found = {
        name: [
            f"{history.name}: {fault}" for history in evidence.histories for fault in check(history, evidence)
        ]
        for name, check in CHECKS.items()
    }
    return found | {"survived": evidence.mishaps}


def accounted(history, evidence):
    """Every slot is run or counted as skipped, once, and nothing else is."""
    if history.deleted or not history.eras:
        return
    certain, possible = _slots(history)
    covered = Counter()
    for task in history.tasks:
        if task.slot is not None:
            span = {slot for slot in possible if task.slot <= slot <= (task.last_slot or task.slot)}
            covered.update(span)
            if not len(span & certain) <= max(task.missed_slots, 1) <= len(span):
                yield f"{task} stands for {len(span)} slots"
    if lost := certain - set(covered):
        yield f"slots {sorted(lost)} were neither run nor skipped"
    if twice := [slot for slot in certain if covered[slot] > 1]:
        yield f"slots {sorted(twice)} are counted twice"


def _slots(history):
    """The slots that it must have had, and those that it may have had, given when each edit was answered."""
    certain, possible = set(), set()
    for era, following in zip(history.eras, [*history.eras[1:], None], strict=True):
        ends = (following.asked, following.answered) if following else (history.next_slot,) * 2
        certain |= era.timing.slots(era.answered, ends[0])
        possible |= era.timing.slots(era.asked, ends[1])
    return certain, possible


def delivered(history, evidence):
    """What succeeded did arrive, what arrived was recorded first, and no attempt arrived twice or early."""
    for delivery in history.deliveries:
        if delivery.slot and delivery.slot > min(delivery.arrived, history.deleted or math.inf):
            yield f"{delivery} came before its slot, or for a slot after the deletion"
    if history.deleted:
        return
    for run in history.runs:
        if run.status == "succeeded" and not any(d.accepted and _is_of(d, run) for d in history.deliveries):
            yield f"{run} never arrived"
    current = current_deliveries(history, evidence)
    for run in history.runs:
        # An agent makes several calls, which `paid-once` counts.
        if run.kind != "agent" and sum(_is_of(delivery, run) for delivery in current) > 1:
            yield f"{run} arrived twice"
    for delivery in current:
        if not any(_is_of(delivery, run) for run in history.runs):
            yield f"{delivery} has no run"


def concluded(history, evidence):
    """A task is completed by one run, its last. Slots are skipped only for a cause that the soak gives."""
    if history.deleted:
        return
    statuses = defaultdict(list)
    for run in sorted(history.runs, key=lambda run: run.attempt):
        statuses[run.task].append(run.status)
    causes = {None, "missed", "disabled", "overlap", *(["rescheduled"] if len(history.eras) > 1 else [])}
    causes |= {"suspended"} if history.has_lost_rights else set()
    for task in history.tasks:
        successes = [index for index, status in enumerate(statuses[task.id][::-1]) if status == "succeeded"]
        if successes != ([0] if task.status == "completed" else []):
            yield f"{task} has the runs {statuses[task.id]}"
        if task.reason not in causes:
            yield f"{task} has no cause"


def _is_of(delivery, run):
    if delivery.task:
        return (delivery.task, delivery.attempt) == (run.task, run.attempt)
    return run.kind == "agent" and run.spans(delivery.arrived)


def current_deliveries(history, evidence):
    """All but those of a run that was given away while its worker was frozen, which nothing could stop."""

    def is_stale(delivery):
        return any(
            _was_lost(run, delivery, freeze)
            for freeze in evidence.freezes
            if freeze.began <= delivery.ended and delivery.arrived <= freeze.ended + THAW_SECONDS
            for run in history.runs
        )

    return [delivery for delivery in history.deliveries if not is_stale(delivery)]


def _was_lost(run, delivery, freeze):
    if delivery.task:
        return run.status == "interrupted" and run.lease in freeze.leases and _is_of(delivery, run)
    # A run that has resumed no longer names the lease that it lost.
    return delivery.worker == freeze.worker and (run.resumes or run.status == "interrupted")


def ordered(history, evidence):
    """Slots first arrive in order. With `all`, none is missed and each is tried until it succeeds."""
    slots = list(dict.fromkeys(d.slot for d in current_deliveries(history, evidence) if d.slot))
    keeps_slots = history.fields.get("catch_up_policy") == "all"
    if slots != sorted(slots) and (keeps_slots or not history.deleted):
        yield f"slots arrived as {slots}"
    if keeps_slots:
        chosen = {"rescheduled"} if len(history.eras) > 1 else set()
        chosen |= {"overlap"} if history.fields["overlap"] == "skip" else set()
        for task in history.tasks:
            if task.reason not in chosen and task.status != "completed":
                yield f"{task} leaves a gap"


def same_id(history, evidence):
    """A repeated delivery carries the same webhook-id, and no other delivery does."""
    ids, works = defaultdict(set), defaultdict(set)
    for delivery in history.deliveries:
        if delivery.task:
            work = delivery.slot or delivery.task
            ids[work].add(delivery.webhook_id)
            works[delivery.webhook_id].add(work)
    yield from (
        f"{key} came with {sorted(map(str, seen))}" for key, seen in (ids | works).items() if len(seen) > 1
    )


def exclusive(history, evidence):
    """No two runs of a schedule were live at once, in the database or at the receiver."""
    if history.deleted:
        return
    runs = sorted((run.started, run.finished or math.inf) for run in history.runs if run.started)
    arrivals = sorted((d.arrived, d.ended) for d in current_deliveries(history, evidence))
    for where, spans in (("in the database", runs), ("at the receiver", arrivals)):
        for earlier, later in pairwise(spans):
            if later[0] < earlier[1]:
                yield f"{earlier} and {later} overlap {where}"


def drained(history, evidence):
    """Once the faults stop, every schedule catches up and nothing is left running or queued."""
    if history.deleted:
        if history.tasks:
            yield "its tasks outlived it"
        return
    if history.eras and history.next_slot < evidence.faults_end:
        yield f"it is stuck at the slot {history.next_slot}"
    ending = "error" if agent_checks.was_given_up(history) else "completed"
    if not history.eras and history.hooks is None and [task.status for task in history.tasks] != [ending]:
        yield f"the one-off became {history.tasks}"
    yield from (f"{item} is left" for item in history.waiting if item.since < evidence.faults_end)
    yield from (f"{run} is left" for run in history.runs if run.status in ("queued", "running"))
    yield from (f"{task} is left" for task in history.tasks if task.status in ("pending", "running"))


CHECKS = {
    "accounted": accounted,
    "delivered": delivered,
    "concluded": concluded,
    "ordered": ordered,
    "same-id": same_id,
    "exclusive": exclusive,
    "drained": drained,
    "obeyed": edit_checks.obeyed,
    "one-effect": agent_checks.one_effect,
    "same-call-id": agent_checks.same_call_id,
    "approved": agent_checks.approved,
    "paid-once": agent_checks.paid_once,
    "whole": agent_checks.whole,
    "announced": event_checks.announced,
    "same-event": event_checks.same_event,
    "hooked": trigger_checks.hooked,
    "chained": trigger_checks.chained,
    "backfilled": trigger_checks.backfilled,
    "same-input": trigger_checks.same_input,
}
