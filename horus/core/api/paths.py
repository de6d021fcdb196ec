"""Names that stand in a route's path, as in /api/agents/{name}."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse

from horus.core.errors import ValidationError
from horus.core.text import UNSTORABLE

View = Callable[[HttpRequest], HttpResponse]


def check_addressable(name: str) -> None:
    """Clients and proxies would tidy such a name into another one."""
    if not {"", ".", ".."}.isdisjoint(name.split("/")):
        raise ValidationError(
            {"name": "It is used in URLs, so no part between slashes may be empty, . or .."}
        )


def refuse_unstorable_paths(view: View) -> View:
    """Nothing has a NUL in its name, and PostgreSQL would fail if it were asked."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if UNSTORABLE.search(request.path_info):
            raise Http404
        return view(request)

    return middleware
