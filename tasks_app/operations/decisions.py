"""A person's answer, approval or denial: it is for one question, and leaves a record of who gave it."""

import json
from collections.abc import Mapping
from typing import Any

from django.db import transaction

from horus.accounts.models import Account
from horus.core import clock
from horus.core.errors import Conflict
from horus.core.ids import new_id
from tasks_app import lifecycle
from tasks_app.models import Conversation, Run, Step, StepType
from tasks_app.targets.agent import transcript

VERDICTS = {None: "answered", True: "approved", False: "denied"}
# No account can have this name.
LINK_HOLDER = "(someone with the link)"


def require_same_question(run: Run | None, fields: Mapping[str, Any]) -> None:
    """Refuse a reply whose sender saw another question than the run's, or saw none (a null id)."""
    asked = run.question_id if run else None
    if fields.get("question_id", asked) == asked:
        return
    if asked is None:
        raise Conflict("That question is no longer open.")
    raise Conflict("What you replied to is no longer open: the agent has asked something else.")


@transaction.atomic
def decide(actor: Account | None, run: Run, reply: Mapping[str, Any], how: str = "") -> None:
    """The record is stored with the reply, so it stays even if the run never goes on.

    There is no actor behind an answer link that was shared.
    """
    now = clock.now()
    lifecycle.answer(run, {name: value for name, value in reply.items() if name != "question_id"})
    verdict = VERDICTS[reply.get("approve")]
    by = actor.name if actor else LINK_HOLDER
    decision = {
        "question_id": str(run.question_id),
        "verdict": verdict,
        "by": by,
        "at": clock.iso(now),
        "reason": reply.get("reason") or None,
    }
    who = f"{actor.acting_operator.name} as {by}" if actor and actor.acting_operator else by
    Step.objects.create(
        id=new_id(now),
        run=run,
        type=StepType.LOG,
        name=" ".join(filter(None, [verdict.capitalize(), how, "by", who])),
        started_at=now,
        input=run.question,
        output=decision,
    )
    # No worker writes to the conversation of a paused run, and none resumes it before this commits.
    if run.thread_id and (conversation := Conversation.objects.filter(pk=run.thread_id).first()):
        added = conversation.added_messages
        added.create(position=added.count(), body=json.dumps(transcript.decision_note(decision)))
