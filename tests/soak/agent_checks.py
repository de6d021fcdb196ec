"""The checks on agent runs. Effects and paid calls are counted where they land, and not in the database."""

import json
import re
from collections import Counter, defaultdict
from itertools import zip_longest

from tests.soak.evidence import THAW_SECONDS, Message, ToolCall
from tests.soak.plans import ASK, LAST_WORDS, NEED_APPROVAL, REPEATABLE

UNKNOWN = "The outcome of this call is unknown"
DENIED = "Not done: the person denied this call."
FRUITLESS_RESUMES = 3


def one_effect(history, evidence):
    """No call has its effect twice, unless its tool is repeatable."""
    made = Counter(str(effect.call) for effect in history.effects if effect.call.tool not in REPEATABLE)
    yield from (f"{call} had its effect {times} times" for call, times in made.items() if times > 1)


def same_call_id(history, evidence):
    """A call carries the same id each time that it is made, and no other call does."""
    ids, calls = defaultdict(set), defaultdict(set)
    for effect in history.effects:
        ids[str(effect.call)].add(effect.call_id)
        calls[effect.call_id].add(str(effect.call))
    yield from (
        f"{key} came with {seen}" for key, seen in (ids | calls).items() if len(seen) > 1 or None in seen
    )


def approved(history, evidence):
    """A call that needs approval has its effect only after a person has approved exactly that call."""
    for effect in history.effects:
        if effect.call.tool in NEED_APPROVAL and not any(
            reply.body.get("approve") and reply.sent <= effect.arrived
            for reply in _replies_to(effect.call, history)
        ):
            yield f"{effect} was not approved"


def _replies_to(call, history):
    def is_about_it(question):
        shown = re.fullmatch(r"May the agent call (\w+) with (.*)\?", question)
        return call == (
            ToolCall(shown[1], json.loads(shown[2])) if shown else ToolCall(ASK, {"question": question})
        )

    return [reply for reply in history.replies if is_about_it(reply.question)]


def paid_once(history, evidence):
    """Each time that a run pays for a step again, a worker that was at that step has been lost."""
    for run in history.runs:
        steps = defaultdict(list)
        for call in history.deliveries:
            if call.worker and run.spans(call.arrived):
                steps[call.step].append(call)
        repeated = {step: calls for step, calls in steps.items() if len(calls) > 1}
        causes = {step: _losses_among(calls, evidence) for step, calls in repeated.items()}
        for step, calls in repeated.items():
            if len(calls) - 1 > len(causes[step]):
                yield f"step {step} was paid for by {calls}, with the losses {causes[step]}"
        losses = set().union(*causes.values())
        if len(repeated) > 1 and sum(len(calls) - 1 for calls in repeated.values()) > len(losses):
            yield f"the steps {list(repeated)} were paid for again, with only the losses {losses}"


def _losses_among(calls, evidence):
    return {
        loss
        for loss in evidence.losses
        for call in calls
        if loss.worker == call.worker
        and loss.began <= calls[-1].arrived
        and call.arrived <= loss.ended + THAW_SECONDS
    }


def whole(history, evidence):
    """The transcript has each call that the model made, once and in order, with what really came of it."""
    if not history.plan:
        return
    # For each place, the messages that may stand there.
    wanted = [[Message("user", history.fields["prompt"])]]
    for calls in history.plan:
        wanted += [[Message("assistant", "", *call)] for call in calls]
        wanted += [
            [Message("tool", text, call.tool) for text in _true_results(call, history)] for call in calls
        ]
    wanted.append([Message("assistant", LAST_WORDS)])
    transcript = [
        message._replace(content=UNKNOWN) if UNKNOWN in message.content else message
        for message in history.transcript
    ]
    if was_given_up(history):
        transcript = [message for message in transcript if message.role != "error"]
        del wanted[len(transcript) :]
    for message, allowed in zip_longest(transcript, wanted):
        if message not in (allowed or []):
            yield f"its transcript has {message} in place of {allowed}"
            break
    asked = Counter(reply.question for reply in history.replies)
    yield from (f"it asked {question!r} {times} times" for question, times in asked.items() if times > 1)


def _true_results(call, history):
    replies = [reply.body for reply in _replies_to(call, history)]
    if call.tool == ASK:
        return [reply["answer"] for reply in replies]
    if {"approve": False} in replies:
        return [DENIED]
    may_be_unknown = call.tool not in REPEATABLE and any(run.resumes for run in history.runs)
    return [effect.receipt for effect in history.effects if effect.call == call] + [UNKNOWN] * may_be_unknown


def was_given_up(history):
    """The one way in which an agent with tools may fail: it lost worker after worker."""
    return bool(history.plan) and any(
        run.status == "interrupted" and run.resumes >= FRUITLESS_RESUMES for run in history.runs
    )
