"""The header with which an operator's request acts as another account."""

from contextlib import suppress

from rest_framework.request import Request

from horus.accounts.models import Account
from horus.core.errors import PermissionDenied, ValidationError
from horus.core.text import UNSTORABLE, cut, one_line

HEADER = "Horus-Account"


def actor(sender: Account, request: Request) -> Account:
    """A header that cannot be honoured refuses the request: it never goes ahead with the sender's rights."""
    if HEADER not in request.headers:
        return sender
    if not sender.is_operator:
        raise PermissionDenied(f"Only an operator may send {HEADER}.")
    name = _decoded(request.headers[HEADER])
    if not name or UNSTORABLE.search(name):
        raise ValidationError({HEADER: "It must hold the name of an account."})
    account = Account.objects.select_related("tenant").filter(name=name).first()
    if account is None:
        raise ValidationError({HEADER: f"There is no account named {cut(one_line(name), 500)}."})
    if reason := account.why_inactive:
        raise PermissionDenied(reason)
    account.acting_operator = sender
    return account


def _decoded(header: str) -> str:
    """WSGI reads every header as Latin-1. Browsers send that, and most other clients UTF-8."""
    with suppress(UnicodeError):
        return header.encode("latin-1").decode()
    return header
