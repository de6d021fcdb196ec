"""The page behind an answer link. It needs no sign-in and no script, and shows one question."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from horus.core.api.markdown import to_page_html
from horus.core.errors import Conflict, ValidationError, errors_by_field
from tasks_app import operations
from tasks_app.models import Awaiting, Run
from tasks_app.operations.decisions import VERDICTS
from tasks_app.targets.delivery.answer_links import invitation_of

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    # The address is the secret.
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
}


# No cookie counts here, so a forged request gains nothing that the link does not already give.
@csrf_exempt
@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: HttpRequest, token: str) -> HttpResponse:
    if (invitation := invitation_of(token)) is None:
        return _page(request, 410)
    if request.method != "POST":
        return _page(request, 200, **_question(invitation.run))
    reply = _reply(request, invitation.run)
    try:
        operations.answer_by_link(invitation, reply)
    except ValidationError as refusal:
        problem = " ".join(message for messages in errors_by_field(refusal).values() for message in messages)
        return _page(request, 400, **_question(invitation.run), problem=problem, typed=_typed(request))
    except Conflict:
        return _page(request, 410)
    return _page(request, 200, verdict=VERDICTS[reply.get("approve")])


def _reply(request: HttpRequest, run: Run) -> dict[str, Any]:
    if run.awaiting != Awaiting.APPROVAL:
        return {"answer": _typed(request)}
    return {
        "approve": {"true": True, "false": False}.get(request.POST.get("approve", "")),
        "reason": _typed(request),
    }


def _typed(request: HttpRequest) -> str:
    return (request.POST.get("answer") or request.POST.get("reason", "")).replace("\r\n", "\n")


def _question(run: Run) -> dict[str, Any]:
    if run.awaiting == Awaiting.APPROVAL:
        return {"call": run.question}
    return {"question": to_page_html(run.question or "") or " "}


def _page(request: HttpRequest, status: int, **context: Any) -> HttpResponse:
    response = render(request, "member/answer.html", context, status=status)
    for name, value in _HEADERS.items():
        response[name] = value
    return response
