from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, JsonResponse

from horus.core.api.peers import peer_is_in
from horus.core.change_source import ChangeSource, changes_from

View = Callable[[HttpRequest], HttpResponse]


def check_host(view: View) -> View:
    return lambda request: refusal_of_host(request) or view(request)


def refusal_of_host(request: HttpRequest) -> HttpResponse | None:
    """Believe a trusted proxy about the scheme and host, and refuse a host that is not ours."""
    if peer_is_in(request, settings.HORUS_TRUSTED_PROXIES):
        if request.META.get("HTTP_X_FORWARDED_PROTO") == "https":
            request.META["wsgi.url_scheme"] = "https"
        if host := request.META.get("HTTP_X_FORWARDED_HOST"):
            request.META["HTTP_HOST"] = host
    # Probes address a process by whatever name they have for it.
    if not request.path.startswith("/api/health"):
        try:
            request.get_host()
        except DisallowedHost:
            detail = "Horus is not served under this host name. Set HORUS_PUBLIC_URL to its address."
            return JsonResponse({"detail": detail, "errors": {}}, status=400)
    return None


def tolerate_trailing_slash(view: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/api/"):
            request.path_info = request.path_info.removesuffix("/")
        return view(request)

    return middleware


def note_change_source(view: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        by_session = (
            settings.SESSION_COOKIE_NAME in request.COOKIES and "Authorization" not in request.headers
        )
        source = ChangeSource.MEMBER_PAGE if by_session else ChangeSource.API
        with changes_from(ChangeSource.ADMIN if request.path_info.startswith("/admin/") else source):
            return view(request)

    return middleware
