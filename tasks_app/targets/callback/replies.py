"""What a receiver's reply means for the run that called it."""

from collections.abc import Collection, Mapping
from http import HTTPStatus
from string import punctuation
from urllib.parse import parse_qsl, quote

from horus.core.outbound.client import Reply
from horus.core.text import cut, redact
from tasks_app.lifecycle.work import Result
from tasks_app.models import RunStatus

EXCERPT_CHARACTERS = 4000


def result_of(reply: Reply, secrets: Collection[str], *, never_gives_up: bool = False) -> Result:
    # Masked in the reply alone: a query such as ?view=status must not garble Horus's own words.
    output = {"status": reply.status, "body": cut(redact(reply.text, secrets), EXCERPT_CHARACTERS)}
    if 200 <= reply.status < 300:
        return Result(RunStatus.SUCCEEDED, output)
    if reply.status == HTTPStatus.GONE and not never_gives_up:
        return Result.failure(
            "The receiver answered 410, which asks for no retry.", output=output, retryable=False
        )
    note = " Redirects are not followed." if 300 <= reply.status < 400 else ""
    return Result.failure(
        f"The receiver answered {reply.status}.{note}", output=output, retry_after=reply.retry_after or 0
    )


def secrets_in(url: str, headers: Mapping[str, str]) -> list[str]:
    """The parts of a request that are masked, should the reply repeat them."""
    secrets = [part for value in headers.values() for part in (value, value.rpartition(" ")[2])]
    if query := quote(url.partition("?")[2], safe=punctuation):
        as_sent = (pair.partition("=")[2] for pair in query.split("&"))
        secrets += [query, *as_sent, *(value for _, value in parse_qsl(query))]
    return secrets
