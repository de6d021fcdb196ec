"""Signed links with which one question can be answered without signing in.

None is stored. A link is signed as its message is sent, and holds only while that question is open.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple
from uuid import UUID

from django.utils.crypto import constant_time_compare, salted_hmac

from horus.core.links import link
from tasks_app.models import AnswerLinks, Run, RunStatus
from tasks_app.targets.delivery.destinations import EMAIL

_SIGNATURE_LENGTH = 32


class Invitation(NamedTuple):
    run: Run
    # To the owner's address. Otherwise anyone in a room may hold it.
    was_emailed: bool


def with_link(message: Mapping[str, Any], to: str) -> dict[str, Any]:
    """A question's message, as this destination gets it."""
    run = _waiting(UUID(message["run_id"]))
    is_open = run and str(run.question_id) == message["question_id"]
    token = _token(run, emailed=to == EMAIL) if run and is_open else None
    return {**message, "answer_link": token and link(f"/answer/{token}")}


def secrets_in(message: Mapping[str, Any]) -> list[str]:
    return [address[-_SIGNATURE_LENGTH:]] if (address := message["answer_link"]) else []


def invitation_of(token: str) -> Invitation | None:
    try:
        run = _waiting(UUID(token[:32]))
    except ValueError:
        return None
    for emailed in (True, False):
        if run and (genuine := _token(run, emailed=emailed)) and constant_time_compare(token, genuine):
            return Invitation(run, emailed)
    return None


def _waiting(run_id: UUID) -> Run | None:
    unanswered = Run.objects.filter(pk=run_id, status=RunStatus.PAUSED, answer__isnull=True)
    return unanswered.select_related("job__owner__tenant").defer("checkpoint").first()


def _token(run: Run, *, emailed: bool) -> str | None:
    """None if there may be no such link now, which also stops one that was sent."""
    job, owner = run.job, run.job.owner
    allowed = (AnswerLinks.ALL, AnswerLinks.EMAIL) if emailed else (AnswerLinks.ALL,)
    if job.answer_links not in allowed or owner.why_inactive:
        return None
    signed = f"{run.question_id} {owner.pk} {f'to {owner.email}' if emailed else 'shared'}"
    # Hexadecimal, because mail readers leave punctuation at the end out of a link.
    signature = salted_hmac("horus.answer-link", signed, algorithm="sha256").hexdigest()
    return run.pk.hex + signature[:_SIGNATURE_LENGTH]
